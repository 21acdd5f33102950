"""The settings beside the defaults that reach other kernels, for ``briskit warmup``."""

VARIANTS = {
    "MinMaxScaler": [{"clip": True}],
    "Normalizer": [{"norm": "l1"}, {"norm": "max"}, {"copy": False}],
    "PolynomialFeatures": [{"order": "F"}],
    "*Scaler": [{"copy": False}],
    "StandardScaler": [{"with_mean": False}, {"with_mean": False, "copy": False}],
}
