"""Settings that are suggested from the column names."""

import pytest

from engine.data.column_settings import ColumnSettings
from engine.data.source import load_text_source
from engine.data.suggestions import UncertaintyColumns, suggest_internal_standard_ratio, suggest_uncertainty_columns
from engine.progress import run_to_completion


def make_suggestion_inputs(header):
    """Return a numeric table with `header`, and settings that select its first two columns as x and y."""
    column_names = header.split(",")
    offsets = [column_index / 8 for column_index in range(len(column_names))]
    lines = [",".join(str(row_number + offset) for offset in offsets) for row_number in range(1, 6)]
    table = run_to_completion(load_text_source("\n".join([header, *lines]), "data")).table
    return table, ColumnSettings(x=(column_names[0],), y=column_names[1])


@pytest.mark.parametrize(
    ("header", "expected"),
    [
        ("x,y,sd", UncertaintyColumns("sd", None)),
        ("x,y,dx,dy", UncertaintyColumns("dy", "dx")),
        ("T_bath (°C),R (Ω),u(T) (K),u(R) (Ω)", UncertaintyColumns("u(R) (Ω)", "u(T) (K)")),
        ("Dose,Response,Dose SD", UncertaintyColumns(None, "Dose SD")),
        ("Dose,Response,SD,SEM", None),
        ("Dose,Response,CV", None),
        ("Dose,Response,Error (%)", None),
        ("x,y,wx,wy", None),
    ],
)
def test_uncertainty_columns_are_suggested_only_if_unambiguous(header, expected):
    assert suggest_uncertainty_columns(*make_suggestion_inputs(header)) == expected


def test_internal_standard_ratio_is_suggested():
    suggestion = suggest_internal_standard_ratio(*make_suggestion_inputs("Conc,Area,IS RT,IS Area"))
    assert suggestion.transform.formula == "Area / `IS Area`"


@pytest.mark.parametrize(
    "header", ["Conc,Area Ratio,IS Area", "Conc,Area,Height"], ids=["response is a ratio", "no internal standard"]
)
def test_inapplicable_ratio_is_not_suggested(header):
    assert suggest_internal_standard_ratio(*make_suggestion_inputs(header)) is None
