"""Computed columns and their aggregates, against pandas and manually computed values."""

import random

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from engine import pipeline
from engine.data.column_settings import find_column
from engine.data.dataset import Exclusion
from engine.data.transforms.definitions import ComputeColumn, ConditionFilter
from engine.data.transforms.runner import apply_transforms
from engine.errors import InputError
from engine.progress import run_to_completion
from tests.support.readers import parse_table
from tests.support.transforms import ASSAY_CSV, format_cells, make_evaluator_from_text, transform_text

FUZZ_OPERANDS = ["Type", "Day", "IS", "Time", "`Peak Area`", '"std"', '""', "0", "1e999", '"2026-01-02"']
FUZZ_TEMPLATES = [
    "({} + {})", "({} / {})", "({} < {})", "({} = {})", "({} and {})", "if({}, {}, {})", "mean({}, {})",
    "max({})", "count({})", "ln({})", "({} in ({}, {}))", "contains({}, {})", "missing({})", "sd({})",
]  # fmt: skip


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("peak area / IS", [0.2, 0.4, 1.2, np.nan, np.nan, 1.5]),
        ('`Peak Area` - mean(Peak Area, Type = "blank")', [-1, 1, 9, 21, np.nan, 27]),
        ("100 Peak Area / max(Peak Area where `Dose (µM)` > 0)", [25 / 3, 50 / 3, 50, 100, np.nan, 125]),
        ('if(Type = "", 0, min(IS, 15))', [10, 10, 10, 0, 15, 0]),
        ('if(Day = 1, IS, "")', [10, np.nan, 10, np.nan, 20, np.nan]),
        ("(Time - min(Time)) / 3600", [0, 1, 2, 24, 25, 26]),
        ("count(Day = 1) + sd(Day)²", [3.3] * 6),
    ],
)
def test_numeric_column_is_computed(formula, expected):
    table = transform_text(ASSAY_CSV, ComputeColumn("new", formula))
    assert_allclose(find_column(table, "new").values, expected)


def test_text_column_is_computed():
    table = transform_text(ASSAY_CSV, ComputeColumn("new", 'if(IS > 10, "high", Type)'))
    assert format_cells(table, "new")[1:] == ["Blank", "std", "std", "high", "high"]


def generate_formula(rng, max_depth):
    if rng.random() < max_depth / 2:
        return rng.choice(FUZZ_TEMPLATES).format(*(generate_formula(rng, max_depth - 1) for _ in range(3)))
    return rng.choice(FUZZ_OPERANDS)


def test_random_formulas_yield_column_or_input_error():
    rng = random.Random(0)
    source_table = parse_table(ASSAY_CSV)
    success_count = 0
    for _ in range(1500):
        formula = generate_formula(rng, max_depth=2)
        try:
            table = run_to_completion(apply_transforms([source_table], (ComputeColumn("new", formula),)))
        except InputError:
            continue
        success_count += 1
        assert "inf" not in format_cells(table, "new"), formula
    assert success_count > 300


def test_undefined_rows_are_listed_with_cause():
    text = "x,a,b\n1,1,1\n2,2,0\n3,<LOD,1\n4,-1,1\n5,,1\n6,3,1\n"
    evaluator = make_evaluator_from_text(text, ComputeColumn("r", "a / b"), ComputeColumn("y", "ln(r)"))
    skipped_rows = evaluator.get(pipeline.get_dataset).list_skipped_rows()
    assert [(row.line, row.reason.removeprefix("y cannot be computed: ")) for row in skipped_rows] == [
        (3, "division by zero"),
        (4, "a is “<LOD”"),
        (5, "the logarithm of zero or a negative number"),
        (6, "a is empty"),
    ]


def test_grouped_aggregate_matches_pandas():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"g": rng.choice(list("pqr"), 90), "h": rng.integers(2, size=90), "y": rng.normal(size=90)})
    transforms = ConditionFilter("y < 1"), ComputeColumn("c", "y - median(y, y > -1)")
    table = transform_text(frame.to_csv(index=False), *transforms, group_columns=("g", "h"))

    filtered = frame[frame.y < 1]
    group_medians = filtered.y.where(filtered.y > -1).groupby([filtered.g, filtered.h]).transform("median")
    assert_allclose(find_column(table, "c").values, filtered.y - group_medians)


def test_aggregate_ignores_excluded_row():
    evaluator = make_evaluator_from_text(
        "x,y\n0,1\n0,9\n1,3\n2,5\n", ComputeColumn("net", "y - mean(y, x = 0)"), exclusions=(Exclusion(3, "a bubble"),)
    )
    assert_allclose(find_column(evaluator.get(pipeline.get_table), "net").values, [0, 8, 2, 4])
