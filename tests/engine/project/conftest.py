"""Fixtures for the tests of project files."""

import pytest

from tests.support.factories import open_test_set
from tests.support.project_files import make_table_evaluator, write_project


@pytest.fixture
def project_path(tmp_path):
    """Return the path of a saved project with an opened test set. It is the only file in `tmp_path`."""
    return write_project(open_test_set(make_table_evaluator()), tmp_path / "work.polysweep")
