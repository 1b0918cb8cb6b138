"""Tables of the degree sweep: errors, information criteria and the pick of each rule."""

from dataclasses import replace

import numpy as np

from engine import pipeline
from engine.graph.node import node
from engine.model_selection.criteria import RULE_LABELS
from engine.model_selection.validation_curve import compute_error_bars
from engine.pipeline.context import Context
from engine.presentation.model_selection.axes import get_test_exposure_caveat
from engine.presentation.model_selection.plots import METRIC_LABELS, get_error_curves
from engine.presentation.result_table import ResultColumn, ResultTable


def build_degree_column(degrees: range) -> ResultColumn:
    """Return the first column of a table that has a row for each of `degrees`."""
    return ResultColumn("Degree", degrees, "The highest total power in the polynomial.")


@node(key="errors_table")
def tabulate_sweep_errors(context: Context) -> ResultTable:
    """Tabulate each degree's training, validation and test score in the view's metric. Highlight the selected one."""
    validation_curve, metric = pipeline.get_validation_curve(context), context.read_view(lambda view: view.metric)
    columns = [
        build_degree_column(validation_curve.degrees),
        ResultColumn("Terms", validation_curve.fit_path.effective_dof.astype(int), "How many coefficients are fitted."),
    ]
    for curve in get_error_curves(context):
        scores, better, worse = compute_error_bars(metric, curve.mse, curve.standard_error, curve.baseline_mse)
        caveat = get_test_exposure_caveat(context) if curve.role == "test" else ""
        if curve.role != "train" or metric != "r2":  # `tabulate_sweep_criteria` adds the training R².
            name = f"{curve.label} {METRIC_LABELS[metric]}" + (f" ({caveat})" if caveat else "")
            columns.append(ResultColumn(name, scores, f"The score on the {curve.label.lower()} rows."))
        if curve.role == "validation":
            standard_errors = curve.standard_error if metric == "mse" else np.abs(worse - better) / 2
            columns.append(ResultColumn("± SE", standard_errors, "The standard error of the validation score.", 2))
    return ResultTable("Degree sweep", columns, validation_curve.degrees.index(pipeline.get_selected_degree(context)))


@node(key="sweep_table")
def tabulate_sweep_criteria(context: Context) -> ResultTable:
    """Extend the table of `tabulate_sweep_errors` with each degree's information criteria and F tests."""
    error_table, criteria = tabulate_sweep_errors(context), pipeline.get_criteria(context)
    columns = [
        *error_table.columns,
        ResultColumn("R²", criteria.r_squared, "The share of the training variance explained. It never falls.", 5),
        ResultColumn("Adj. R²", criteria.adjusted_r_squared, "R², reduced for the number of terms.", 5),
        ResultColumn("AICc", criteria.aicc, "Akaike's criterion, corrected for small samples. Lower is better.", 5),
        ResultColumn("BIC", criteria.bic, "The Bayesian information criterion. Lower is better.", 5),
        ResultColumn("F", criteria.f_statistic, "The partial F statistic against the degree below.", 3),
        ResultColumn("p", criteria.p_value, "The chance of so large an F if the added terms were useless.", 2),
    ]
    if criteria.lack_of_fit_p_value is not None:
        description = "Small where the curve misses the replicates' means by more than their scatter allows."
        columns.append(ResultColumn("Lack of fit p", criteria.lack_of_fit_p_value, description, 2))
    return replace(error_table, columns=columns)


@node(key="rules_table")
def tabulate_selection_rules(context: Context) -> ResultTable:
    """Tabulate the degree that each selection rule gives, and highlight the rule in use."""
    rules, degrees = zip(*pipeline.get_criteria(context).degree_by_rule.items(), strict=True)
    return ResultTable(
        "What each rule picks",
        [ResultColumn("Rule", [RULE_LABELS[rule] for rule in rules]), ResultColumn("Degree", degrees)],
        rules.index(pipeline.get_rule(context)),
    )
