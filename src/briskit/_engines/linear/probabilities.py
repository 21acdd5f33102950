"""Class probabilities from rows of scores. A single score stands for the second of two classes."""

import numpy as np
from scipy.special import log_expit, log_softmax

from briskit._primitives.elementary import exp
from briskit._primitives.row_tiles import WIDE
from briskit._primitives.vectors import load, store
from briskit._runtime.arrays import Array, frozen
from briskit._runtime.compiler import kernel
from briskit._runtime.threads import blocks, run_tasks

_BLOCK_VALUES = 1 << 15


def probabilities(scores: Array) -> Array:
    """Return the softmax of each row."""
    scores, out = frozen(scores, np.float64), np.empty((len(scores), max(2, scores.shape[1])))
    if out.size <= _BLOCK_VALUES:
        _softmax(scores, out)
    else:
        cuts = blocks(len(out), _BLOCK_VALUES // out.shape[1])
        run_tasks(lambda cut: _softmax(scores[cut], out[cut]), cuts, seconds=2e-9 * out.size)
    return out


def log_probabilities(scores: Array) -> Array:
    """Return the logarithm of the softmax of each row."""
    return log_expit(scores * [-1, 1]) if scores.shape[1] == 1 else log_softmax(scores, axis=1)


@kernel
def _softmax(scores: Array, out: Array) -> None:
    n_classes = out.shape[1]
    for i in range(len(out)):
        if scores.shape[1] == 1:
            out[i, 0], out[i, 1] = -max(scores[i, 0], 0.0), min(scores[i, 0], 0.0)
            continue
        top = scores[i, 0]
        for k in range(1, n_classes):
            top = max(top, scores[i, k])
        for k in range(n_classes):
            out[i, k] = scores[i, k] - top
    n_whole = out.size - out.size % WIDE
    for at in range(0, n_whole, WIDE):
        store(out, at, exp(load(out, at, WIDE)))
    for at in range(n_whole, out.size):
        store(out, at, exp(load(out, at, 1)))
    for i in range(len(out)):
        total = 0.0
        for k in range(n_classes):
            total += out[i, k]
        for k in range(n_classes):
            out[i, k] /= total
