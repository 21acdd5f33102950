"""Write a small saved file, with its answers, for each estimator that has none in its format.

Run ``python -m tools.keep_models``. It replaces no file: later releases must open the old ones.
"""

from pathlib import Path

import numpy as np

import briskit
from tests.contract.subjects import ESTIMATORS, Subject, answers

KEPT = Path(__file__).parents[1] / "tests" / "contract" / "kept"


def kept_path(subject: Subject, folder: Path = KEPT) -> Path:
    """Return the estimator's file in today's format. Its rows and answers are in an .npz beside."""
    return folder / f"{subject.name}-{subject.cls._format_version}.skops"


def keep_missing(subjects: list[Subject], folder: Path = KEPT) -> list[Path]:
    """Write the files that are missing, and return them."""
    missing = {path: s for s in subjects if not (path := kept_path(s, folder)).exists()}
    folder.mkdir(exist_ok=True)
    for path, subject in missing.items():
        (X, y), (new_rows, _) = subject.data(), subject.data(12, seed=1)
        if not subject.tags.input_tags.two_d_array:
            X, new_rows = X[:, 0], new_rows[:, 0]
        model = subject.new().fit(X, y)
        np.savez_compressed(path.with_suffix(".npz"), X=new_rows, **answers(model, new_rows))
        briskit.save(model, path)
    return list(missing)


if __name__ == "__main__":
    for written in keep_missing(ESTIMATORS):
        print(written.name)
