"""Print pip constraints that hold each dependency to the oldest release that is declared."""

import re
import tomllib
from pathlib import Path

_PROJECT = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text("utf-8"))[
    "project"
]

if __name__ == "__main__":
    for requirement in (*_PROJECT["dependencies"], *_PROJECT["optional-dependencies"]["dask"]):
        print("==".join(re.match(r"([\w-]+).*?>=([\d.]+)", requirement).groups()))
