"""The route that only large inputs reach, for ``briskit warmup``."""

import numpy as np

from briskit._engines.svd.block_products import multiply


def warm_up_products() -> None:
    """Compile the product of a block, in both float types."""
    for dtype in np.float64, np.float32:
        multiply(np.ones((200, 200), dtype), np.ones((200, 200), dtype))
