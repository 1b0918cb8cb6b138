"""A subset of the simulation study of the default settings in tests/simulation."""

import pytest

from tests.simulation.designs import DESIGNS
from tests.simulation.metrics import estimate_metrics


@pytest.mark.parametrize("design", [DESIGNS[index] for index in (0, 4, 5, 8, 12, 14)], ids=lambda design: design.name)
def test_defaults_meet_study_requirements(design):
    """Widen the required ranges, because a percentage of 16 data sets has a standard error of about 10 points."""
    metrics = estimate_metrics(design, 16)
    for name, (lower, upper) in design.target_ranges.items():
        tolerance = 0.3 if name == "width_ratio" else 5 if "prediction" in name else 15
        assert lower - tolerance <= metrics[name] <= upper + tolerance, name
