"""Directories of the repository that tests read."""

from pathlib import Path

REPOSITORY_ROOT = Path(__file__).parents[2]
CASES_DIRECTORY = REPOSITORY_ROOT / "tests" / "data" / "cases"
LAB_DIRECTORY = CASES_DIRECTORY / "lab"
PROJECTS_DIRECTORY = REPOSITORY_ROOT / "tests" / "data" / "projects"
