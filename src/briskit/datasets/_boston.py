"""The Boston housing table, which many tutorials need and scikit-learn no longer ships."""

from importlib.resources import files
from typing import Any

import numpy as np
from sklearn.utils import Bunch

from briskit._contract.params import BOOLEAN, check_parameters

_PACKAGE = "briskit.datasets"
_TABLE = "boston_house_prices.csv"
_DESCRIPTION = "boston_house_prices.rst"


def load_boston(*, return_X_y: bool = False, as_frame: bool = False) -> Any:
    """Return the Boston house prices of Harrison and Rubinfeld (1978): 506 rows, 13 features.

    The column ``B`` is derived from race, by a formula that assumes that segregation raises
    prices. Use the table to follow older tutorials, never to decide about people or property.
    ``DESCR`` says more.

    Parameters
    ----------
    return_X_y : bool, default=False
        Return only ``(data, target)``.
    as_frame : bool, default=False
        Give the data as a pandas frame and the target as a series.

    Returns
    -------
    Bunch or tuple
        ``data``, ``target``, ``feature_names``, ``DESCR``, ``filename``, ``data_module`` (the
        package that holds the file) and ``frame`` (the whole table with ``as_frame``, else None).

    Examples
    --------
    >>> X, y = load_boston(return_X_y=True)
    >>> X.shape, y.shape
    ((506, 13), (506,))
    """
    options = {"return_X_y": return_X_y, "as_frame": as_frame}
    check_parameters("load_boston", dict.fromkeys(options, BOOLEAN), options)
    _shape, header, *rows = (files(_PACKAGE) / _TABLE).read_text("utf-8").splitlines()
    names = header.replace('"', "").split(",")
    table = np.loadtxt(rows, delimiter=",")
    data, target, frame = table[:, :-1].copy(), table[:, -1].copy(), None
    if as_frame:
        import pandas as pd  # slow to import, and most calls do without it

        frame = pd.DataFrame(table, columns=names)
        data, target = frame[names[:-1]], frame[names[-1]]
    if return_X_y:
        return data, target
    return Bunch(
        data=data,
        target=target,
        frame=frame,
        feature_names=np.array(names[:-1]),
        DESCR=(files(_PACKAGE) / _DESCRIPTION).read_text("utf-8"),
        filename=_TABLE,
        data_module=_PACKAGE,
    )
