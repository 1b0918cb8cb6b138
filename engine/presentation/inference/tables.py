"""Tables of the final model: its parameters, their covariance and its influential rows."""

import re

import numpy as np

from engine import pipeline
from engine.arrays import FloatArray
from engine.data.column_settings import find_column
from engine.formatting import format_percent
from engine.graph.node import node
from engine.inference.result import FitResult
from engine.models.base import INTERCEPT_NAME
from engine.pipeline.context import Context, read_confidence_level
from engine.plotting.ticks import SUPERSCRIPT_TRANSLATION
from engine.presentation.data.fitted_rows import get_fitted_line_numbers
from engine.presentation.inference.summaries import get_parameter_intervals
from engine.presentation.result_table import ResultColumn, ResultTable


def format_confidence_level(context: Context) -> str:
    """Return the project's confidence level as a percentage, such as "95%"."""
    return format_percent(read_confidence_level(context))


def build_interval_columns(
    lower: FloatArray, upper: FloatArray, name: str, description: str, significant_digits: int = 6
) -> list[ResultColumn]:
    """Return the columns "`name` low" and "`name` high" for the `lower` and `upper` ends of intervals."""
    return [
        ResultColumn(f"{name} low", lower, description, significant_digits),
        ResultColumn(f"{name} high", upper, description, significant_digits),
    ]


def _format_parameter_units(fit_result: FitResult) -> list[str]:
    """Return each parameter's unit, or "" if it depends on a unit of x or y that the file does not give."""
    table, column_settings = fit_result.dataset.table, fit_result.dataset.column_settings
    x_unit, y_unit = (find_column(table, str(name)).unit for name in (column_settings.x[0], column_settings.y))
    return [
        template.format(x=x_unit, y=y_unit)
        if (x_unit or "{x}" not in template) and (y_unit or "{y}" not in template)
        else ""
        for template in fit_result.parameters.unit_templates
    ]


def _format_parameter_name(name: str) -> str:
    """Return `name` for display: "x^2*z" becomes "x²·z", and the constant term "intercept"."""
    superscripted = re.sub(r"\^(\d+)", lambda match: match[1].translate(SUPERSCRIPT_TRANSLATION), name)
    return "intercept" if name == INTERCEPT_NAME else superscripted.replace("*", "·")


def _build_estimate_column(name: str, values: FloatArray, errors: FloatArray, description: str) -> ResultColumn:
    """Return a column that displays `values` to the third digit of their standard `errors`, or else to 8 digits."""
    with np.errstate(all="ignore"):
        digits = np.floor(np.log10(np.abs(values))) - np.floor(np.log10(errors)) + 3
    return ResultColumn(
        name, values, description, np.nan_to_num(digits, nan=8, posinf=8).clip(2, 11).astype(int).tolist()
    )


@node
def has_parameters(context: Context) -> bool:
    """Return whether the final model has named parameters, which a spline does not."""
    return bool(pipeline.get_fit_result(context).parameters.names)


@node(key="coefficient_table")
def tabulate_coefficients(context: Context) -> ResultTable | None:
    """Tabulate the final model's parameters with their standard errors and confidence intervals."""
    fit_result, level = pipeline.get_fit_result(context), format_confidence_level(context)
    parameters, is_linear = fit_result.parameters, fit_result.model.family.capabilities.is_nested
    if not parameters.names:
        return None
    (lower, upper), errors = get_parameter_intervals(context), fit_result.standard_errors
    interval_description = "The confidence interval." if is_linear else "The profile-likelihood interval."
    columns = [
        ResultColumn("Term" if is_linear else "Parameter", list(map(_format_parameter_name, parameters.names))),
        _build_estimate_column(
            "Coefficient" if is_linear else "Value",
            parameters.values,
            errors,
            "In the data's own units. To reproduce the curve, copy the equation.",
        ),
        ResultColumn("Standard error", errors, "It takes the curve's form as given.", 3),
        _build_estimate_column(f"{level} low", lower, errors, interval_description),
        _build_estimate_column(f"{level} high", upper, errors, interval_description),
    ]
    if is_linear:
        columns.append(
            ResultColumn("p", fit_result.p_values, "The chance of so large a coefficient if the true one were zero.", 2)
        )
    optional_texts = {
        "Unit": _format_parameter_units(fit_result),
        "Caution": ["not determined by these data" if is_open else "" for is_open in np.isinf(lower) | np.isinf(upper)],
        "Meaning": parameters.descriptions,
    }
    columns += [ResultColumn(name, texts) for name, texts in optional_texts.items() if any(texts)]
    title = "Coefficients" + (" of the plain powers" if is_linear and pipeline.get_equation(context).note else "")
    return ResultTable(title if is_linear else "Parameters", columns)


@node(key="covariance_table")
def tabulate_covariance(context: Context) -> ResultTable | None:
    """Tabulate the covariance matrix of the final model's parameters."""
    fit_result = pipeline.get_fit_result(context)
    names = list(map(_format_parameter_name, fit_result.parameters.names))
    columns = [ResultColumn("Term", names), *map(ResultColumn, names, fit_result.covariance, strict=False)]
    return ResultTable("Covariance of the estimates", columns) if names else None


@node(key="influence_table")
def tabulate_influential_rows(context: Context) -> ResultTable:
    """Tabulate the rows with the largest Cook's distances."""
    diagnostics = pipeline.get_diagnostics(context)
    residuals = diagnostics.standardized_residuals[diagnostics.influential_indices]
    return ResultTable(
        "Most influential rows",
        [
            ResultColumn("Line", get_fitted_line_numbers(context)[diagnostics.influential_indices]),
            ResultColumn("Standardised residual", residuals, "Beyond ±3 is rare in normal noise.", 3),
            ResultColumn("Cook's distance", diagnostics.cooks_distances, "How far the fit moves without this row.", 3),
        ],
    )
