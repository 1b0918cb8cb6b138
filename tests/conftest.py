"""Configuration and fixtures for all tests."""

import os
from pathlib import Path

import pytest

os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")


@pytest.fixture
def reference_data():
    """Return the directory of public reference data. Skip the test if POLYSWEEP_REFERENCE_DATA is not set."""
    directory = os.environ.get("POLYSWEEP_REFERENCE_DATA")
    if not directory:
        pytest.skip("POLYSWEEP_REFERENCE_DATA is not set to the directory of public reference data")
    return Path(directory)
