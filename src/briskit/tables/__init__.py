"""From a table as people save it to a tuned model, predictions or clusters.

These are the functions behind the ``briskit`` command.
"""

from briskit.tables._cells import TableError
from briskit.tables._clusters import Clustering, cluster
from briskit.tables._compare import Comparison, compare
from briskit.tables._encoder import TableEncoder
from briskit.tables._model import TableModel, predict
from briskit.tables._reading import read_table
from briskit.tables._target import ScaledTarget
from briskit.tables._writing import write_clustering, write_comparison

__all__ = [
    "Clustering",
    "Comparison",
    "ScaledTarget",
    "TableEncoder",
    "TableError",
    "TableModel",
    "cluster",
    "compare",
    "predict",
    "read_table",
    "write_clustering",
    "write_comparison",
]
