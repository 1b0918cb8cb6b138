"""Differences and ratios of the parameters of two groups."""

import numpy as np
import pytest

from engine.data.observations import Observations
from engine.groups.common_form import GroupData, ModelForm
from engine.groups.comparison import compare_groups
from engine.groups.contrasts import compute_parameter_contrasts
from engine.models.polynomial.family import PolynomialFamily
from engine.noise.model import NoiseModel
from engine.progress import run_to_completion


def test_contrast_intervals_have_nominal_coverage():
    rng = np.random.default_rng(0)
    x = np.linspace(0, 1, 6)
    confidence_level = 0.9
    is_covered = []
    for _ in range(300):
        groups = [
            GroupData(str(slope), Observations(x[None], slope * x + 0.3 * rng.normal(size=6)), NoiseModel())
            for slope in (2, 3)
        ]
        comparison = run_to_completion(compare_groups(ModelForm(PolynomialFamily(), 1), groups))
        contrasts = compute_parameter_contrasts(comparison, "x", 0, confidence_level)
        _, difference_lower, difference_upper = contrasts.difference[:, 1]
        _, ratio_lower, ratio_upper = contrasts.ratio[:, 1]
        is_covered.append([difference_lower < 3 - 2 < difference_upper, ratio_lower < 3 / 2 < ratio_upper])
    assert np.mean(is_covered, axis=0) == pytest.approx(confidence_level, abs=0.04)
