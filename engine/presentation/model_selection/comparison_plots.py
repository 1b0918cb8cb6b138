"""Plots and a table that compare the polynomial with the candidates of the other model families."""

from collections.abc import Sequence
from itertools import count

import numpy as np

from engine import pipeline
from engine.graph.node import node
from engine.model_selection.model_comparison import CandidateModel
from engine.model_selection.validation_curve import Metric, convert_mse_to_metric
from engine.models.base import ModelFamily
from engine.pipeline.context import Context
from engine.plotting.chart import Axis, Chart, Layer, Line, Points, compute_limits
from engine.plotting.styles import GroupRole
from engine.presentation.model_selection.axes import format_metric_title
from engine.presentation.model_selection.plots import METRIC_LABELS, build_fit_chart
from engine.presentation.result_table import ResultColumn, ResultTable

MAX_VISIBLE_ERROR_RATIO = 30
"""Errors above this multiple of the minimum are off scale, except for the selected candidate of each family."""


@node
def get_ranked_candidates(context: Context) -> list[CandidateModel]:
    """Return the candidate of each family in ascending order of AICc, with undefined values last."""
    return sorted(
        pipeline.get_model_comparison(context).candidates,
        key=lambda candidate: np.nan_to_num(candidate.aicc, nan=np.inf),
    )


@node
def get_displayed_candidate(context: Context) -> CandidateModel:
    """Return the candidate that the user clicked, or else the selected one."""
    return pipeline.get_viewed_candidate(context) or pipeline.get_model_comparison(context).polynomial


@node
def get_candidate_roles(context: Context) -> list[GroupRole]:
    """Return the plot role of each candidate, in the order of the model comparison.

    The polynomial, the polynomial in log x and the spline have the color indices 0, 1 and 2 in every comparison.
    """
    unreserved_indices = count(3)

    def assign_color_index(family: ModelFamily) -> int:
        if family.capabilities.is_nested:
            return 0 if family.x_scale == "linear" else 1
        return 2 if family.capabilities.is_penalized and family.x_scale == "linear" else next(unreserved_indices)

    return [
        GroupRole(assign_color_index(candidate.family), candidate.family.title)
        for candidate in pipeline.get_model_comparison(context).candidates
    ]


def _build_dof_axis(candidates: Sequence[CandidateModel]) -> Axis:
    """Return an axis that spans the path of the polynomial, `candidates[0]`, and twice each selected complexity."""
    path_end_dofs = [candidate.validation_curve.fit_path.effective_dof[-1] for candidate in candidates]
    required_dof = max(2 * max(candidate.model.effective_dof for candidate in candidates), path_end_dofs[0])
    return Axis("Effective terms", (0.5, min(required_dof, max(path_end_dofs)) + 0.5), has_integer_ticks=True)


def _build_score_axis(
    context: Context, candidates: Sequence[CandidateModel], metric: Metric, baseline_mse: float
) -> Axis:
    """Return an axis for the validation scores of `candidates` in `metric`."""
    path_mse = np.concatenate([candidate.validation_curve.validation_scores.mse for candidate in candidates])
    selected_mse = np.array([candidate.mse for candidate in candidates])
    min_mse, is_log = compute_limits(path_mse, margin=0, is_log=True)[0], metric != "r2"
    visible_mse = np.append(
        path_mse[path_mse <= MAX_VISIBLE_ERROR_RATIO * min_mse], selected_mse[selected_mse <= 1e6 * min_mse]
    )
    limits = compute_limits(convert_mse_to_metric(metric, visible_mse, baseline_mse), is_log=is_log)
    return Axis(format_metric_title(context), limits, is_log=is_log)


@node(key="rivals")
def plot_model_comparison(context: Context) -> Chart:
    """Plot the validation score of each family against its effective degrees of freedom."""
    candidates, metric = pipeline.get_model_comparison(context).candidates, context.read_view(lambda view: view.metric)
    baseline_mse = candidates[0].validation_curve.baseline_validation_mse
    layers: list[Layer] = []
    for candidate, role in zip(candidates, get_candidate_roles(context), strict=True):
        effective_dof = candidate.validation_curve.fit_path.effective_dof
        scores = convert_mse_to_metric(metric, candidate.validation_curve.validation_scores.mse, baseline_mse)
        # A nested family has a marker at every degree, and any other family only at its selected candidate.
        if len(effective_dof) > 1:
            layers.append(Line(effective_dof, scores, role, has_markers=candidate.family.capabilities.is_nested))
        if not candidate.family.capabilities.is_nested:
            layers.append(Points(effective_dof[[candidate.path_index]], scores[[candidate.path_index]], role))
    displayed_candidate = get_displayed_candidate(context)
    highlight = Points(
        displayed_candidate.validation_curve.fit_path.effective_dof[[displayed_candidate.path_index]],
        convert_mse_to_metric(metric, np.array([displayed_candidate.mse]), baseline_mse),
        "fit",
        "In view",
        is_highlight=True,
    )
    return Chart(
        "Error by kind of curve",
        _build_dof_axis(candidates),
        _build_score_axis(context, candidates, metric, baseline_mse),
        (*layers, highlight),
    )


@node(key="rival_fit")
def plot_candidate_fit(context: Context) -> Chart:
    """Plot the displayed candidate over the data."""
    return build_fit_chart(context, get_displayed_candidate(context).model)


def _format_candidate_note(candidate: CandidateModel, selected_family_id: str) -> str:
    notes = [
        "chosen" if candidate.family.id == selected_family_id else "",
        f"degree {candidate.complexity_index}" if candidate.family.capabilities.is_nested else "",
        "too loosely held by these rows" if candidate.is_unstable else "",
    ]
    return "; ".join(filter(None, notes))


@node(key="rivals_table")
def tabulate_model_comparison(context: Context) -> ResultTable:
    """Tabulate the candidates in ascending order of AICc, followed by the families that could not be fitted."""
    candidates, comparison = get_ranked_candidates(context), pipeline.get_model_comparison(context)
    metric, selected_id = context.read_view(lambda view: view.metric), pipeline.get_selected_model(context).family.id
    failure_padding = [np.nan] * len(comparison.failures)
    mse = np.array([candidate.mse for candidate in candidates] + failure_padding)
    scores = convert_mse_to_metric(metric, mse, comparison.polynomial.validation_curve.baseline_validation_mse)
    columns = [
        ResultColumn(
            "Curve",
            [candidate.family.title for candidate in candidates]
            + [failure.family.title for failure in comparison.failures],
        ),
        ResultColumn(
            "Terms",
            [float(candidate.model.effective_dof) for candidate in candidates] + failure_padding,
            "Its effective parameters.",
            3,
        ),
        ResultColumn(f"Validation {METRIC_LABELS[metric]}", scores, "On the same folds and weights for all.", 3),
        ResultColumn(
            "ΔAICc",
            [round(candidate.aicc - candidates[0].aicc, 1) for candidate in candidates] + failure_padding,
            "How far behind the best, each with its own noise. Under 6 is hardly a difference.",
        ),
        ResultColumn(
            "Note",
            [_format_candidate_note(candidate, selected_id) for candidate in candidates]
            + [failure.reason for failure in comparison.failures],
        ),
    ]
    selected_indices = (index for index, candidate in enumerate(candidates) if candidate.family.id == selected_id)
    return ResultTable("Kinds of curve, best first", columns, next(selected_indices, None))
