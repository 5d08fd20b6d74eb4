"""Prints each floor in pyproject.toml as a pin for pip: `numpy>=2` becomes `numpy==2`."""

import sys
import tomllib
from pathlib import Path

settings = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text(encoding="utf-8"))
project = settings["project"]

oldest = f">={sys.version_info.major}.{sys.version_info.minor}"
if project["requires-python"] != oldest:
    sys.exit(f"requires-python is not {oldest}: change OLDEST in the Makefile to match it")

groups = [settings["build-system"]["requires"], project["dependencies"]]
for group in [*groups, *project["optional-dependencies"].values()]:
    for requirement in group:
        versions, separator, marker = requirement.partition(";")
        if ">=" in versions:
            print(versions.replace(">=", "==") + separator + marker)
