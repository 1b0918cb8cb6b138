"""Acceptance of an analytical run under ICH M10."""

from dataclasses import replace

import numpy as np
import pytest

from engine import pipeline
from engine.calibration.settings import LIGAND_BINDING_CRITERIA, AssaySettings
from engine.data.column_settings import ColumnSettings
from engine.model_selection.settings import SelectionSettings
from engine.pipeline.context import Evaluator, Request
from engine.presentation.calibration import summaries
from tests.support.evaluators import make_default_evaluator

STANDARD_X = [1, 2, 5, 10, 20, 50, 80, 100] * 2
QC_X = [3, 3, 40, 40, 75, 75]


def make_run_evaluator(standard_factors, qc_factors=frozendict(), **settings):
    """Return an evaluator of duplicate standards and QCs on y = 2x.

    `standard_factors` and `qc_factors` map an index in `STANDARD_X` or `QC_X` to a factor on that row's reading.
    """
    x = np.array(STANDARD_X + QC_X, float)
    factors = np.resize([1.001, 0.999, 1.0], len(x))
    for standard_index, factor in standard_factors.items():
        factors[standard_index] = factor
    for qc_index, factor in qc_factors.items():
        factors[len(STANDARD_X) + qc_index] = factor
    label_columns = {
        "Type": ["Std"] * len(STANDARD_X) + ["QC"] * len(QC_X),
        "Name": [f"N{row_index}" for row_index in range(len(x))],
    }
    return make_default_evaluator(
        x,
        2 * x * factors,
        extra_columns=label_columns,
        columns=ColumnSettings(x=("x",), y="y", weighting="1/x2"),
        selection=SelectionSettings(degree=1),
        **settings,
    )


@pytest.mark.parametrize(
    ("standard_factors", "qc_factors", "expected"),
    [
        ({}, {}, "The run passes: 16 of 16 standards at 8 levels and 6 of 6 QCs are within ICH M10's limits for chrom"),
        ({2: 1.3}, {0: 1.2, 2: 0.8}, "15 of 16 standards at 8 levels and 4 of 6 QCs are within"),
        ({}, {0: 1.2, 2: 0.8, 4: 1.2}, "fails ICH M10's limits for chromatography: only 3 of 6 QCs pass (4 must)"),
        ({}, {0: 1.2, 1: 1.2}, "only 2 of 3 levels of QCs pass (3 must); N16 at 120.0% and N17 at 120.0% are outside"),
        ({2: 1.3, 3: 0.7, 4: 1.3, 5: 0.7, 6: 1.3}, {}, "only 11 of 16 standards pass (12 must)"),
        ({2: 1.3, 10: 0.7, 3: 1.3, 11: 0.7}, {}, "passes: 12 of 16 standards at 6 levels"),
        ({0: 1.18, 8: 0.82, 7: 1.18, 15: 0.82}, {}, "14 of 16 standards at 7 levels"),
    ],
    ids=[
        "all_pass",
        "minimum_qc_count",
        "too_few_qcs",
        "failing_qc_level",
        "too_few_standards",
        "minimum_standard_count",
        "wider_limit_at_lowest_level",
    ],
)
def test_acceptance_follows_ich_m10(standard_factors, qc_factors, expected):
    assert expected in make_run_evaluator(standard_factors, qc_factors).get(summaries.summarize_run_acceptance)


def test_ligand_binding_limits_are_wider_at_both_end_levels():
    evaluator = make_run_evaluator(
        {0: 1.23, 8: 0.77, 7: 1.23, 15: 0.77, 3: 1.23, 11: 0.77},
        assay=AssaySettings(acceptance_criteria=LIGAND_BINDING_CRITERIA),
    )
    assert sorted(evaluator.get(pipeline.get_failing_entry_indices)) == [3, 11]
    assert evaluator.get(pipeline.get_acceptance).levels.accuracy.cv[3] == pytest.approx(0.23 * 2**0.5, rel=1e-2)


def test_failing_end_level_narrows_range():
    notes = make_run_evaluator({7: 1.18, 15: 0.82}).get(summaries.summarize_run_notes)
    assert "The levels that pass run from 1 to 80." in notes


def test_failing_standard_is_suggested_for_exclusion():
    (suggestion,) = make_run_evaluator({2: 1.3}).get(summaries.get_exclusion_suggestions)
    assert (suggestion.sample_name, suggestion.exclusion.row_key) == ("N2", 4)


def test_excluded_standard_is_reported_as_failing():
    original = make_run_evaluator({2: 1.3})
    (suggestion,) = original.get(summaries.get_exclusion_suggestions)
    evaluator = Evaluator(Request(replace(original.request.project, exclusions=(suggestion.exclusion,))))
    assert "15 of 16 standards" in evaluator.get(summaries.summarize_run_acceptance)
    assert evaluator.get(pipeline.get_sample_flags)[2] == "excluded; fails: outside ±15%"
    assert evaluator.get(pipeline.get_samples).accuracy[2] == pytest.approx(1.3, abs=0.002)
    assert "failed acceptance" in evaluator.get(pipeline.get_dataset).list_skipped_rows()[0].reason
