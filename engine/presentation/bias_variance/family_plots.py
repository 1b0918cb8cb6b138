"""A plot, a table and summaries that compare the bias and variance of the model families."""

import re

import numpy as np

from engine import pipeline
from engine.bias_variance.family_comparison import CandidateDecomposition
from engine.errors import require
from engine.formatting import capitalize_first, join_sentences
from engine.graph.node import node
from engine.model_selection.model_comparison import CandidateModel
from engine.models.settings import AUTOMATIC_KEY
from engine.pipeline.context import Context
from engine.plotting.chart import Axis, Bars, Chart, build_cursor_line
from engine.presentation.bias_variance.labels import (
    SQUARED_BIAS_DESCRIPTION,
    VARIANCE_DESCRIPTION,
    format_error_terms,
    get_reference_fit_caveat,
)
from engine.presentation.bias_variance.summaries import summarize_reference_fit
from engine.presentation.result_table import ResultColumn, ResultTable

MAX_VISIBLE_ERROR_RATIO = 6
"""Bars above this multiple of the median family's squared bias plus variance are off scale."""
MAX_LABEL_LENGTH = 12
"""A family title with more characters is cut to its first word in a tick label."""


@node
def get_ranked_family_decompositions(context: Context) -> list[CandidateDecomposition]:
    """Return the decomposition of each family, in ascending order of squared bias plus variance."""
    decompositions = pipeline.get_bias_variance_by_family(context)
    require(decompositions, "No kind of curve could be fitted to other training sets.")
    return sorted(decompositions, key=lambda decomposition: decomposition.squared_bias + decomposition.variance)


def _find_viewed_rank(context: Context) -> int | None:
    """Return the index of the family in view among the ranked decompositions, or None if it has none."""
    family_ids = [decomposition.candidate.family.id for decomposition in get_ranked_family_decompositions(context)]
    viewed_id = pipeline.get_viewed_family(context).id
    return family_ids.index(viewed_id) if viewed_id in family_ids else None


def _format_tick_label(candidate: CandidateModel) -> str:
    if candidate.family.capabilities.is_nested:
        return capitalize_first(candidate.model.name.replace(" in log x", ", log x"))
    title = candidate.family.title
    return title if len(title) <= MAX_LABEL_LENGTH else re.split("[ –]", title)[0]


@node(key="bias_variance_by_kind")
def plot_bias_variance_by_family(context: Context) -> Chart:
    """Plot the squared bias and the variance of each family as a pair of bars, best family first."""
    ranking, viewed_rank = get_ranked_family_decompositions(context), _find_viewed_rank(context)
    squared_bias, variance = np.array([(entry.squared_bias, entry.variance) for entry in ranking]).T
    median_error = np.sort(squared_bias + variance)[(len(ranking) - 1) // 2]
    max_error = min(max(squared_bias.max(), variance.max()), MAX_VISIBLE_ERROR_RATIO * median_error or np.inf)
    positions, labels = np.arange(float(len(ranking))), tuple(_format_tick_label(entry.candidate) for entry in ranking)
    return Chart(
        "Bias and variance of each kind of curve",
        Axis("Kind of curve, best first", (-0.6, len(ranking) - 0.4), category_labels=labels),
        Axis("Squared error", (0, 1.08 * max_error or 1.0)),
        (
            *([] if viewed_rank is None else [build_cursor_line(viewed_rank)]),
            Bars(positions - 0.19, squared_bias, "bias", "Bias²", 0.36),
            Bars(positions + 0.19, variance, "variance", "Variance", 0.36),
        ),
        get_reference_fit_caveat(context),
    )


@node(key="kinds_table")
def tabulate_bias_variance_by_family(context: Context) -> ResultTable:
    """Tabulate the error components of each family, best family first."""
    ranking = get_ranked_family_decompositions(context)
    total_errors = [entry.squared_bias + entry.variance + entry.noise_variance for entry in ranking]
    columns = [
        ResultColumn("Curve", [entry.candidate.family.title for entry in ranking]),
        ResultColumn("Bias²", [entry.squared_bias for entry in ranking], SQUARED_BIAS_DESCRIPTION, 2),
        ResultColumn("Variance", [entry.variance for entry in ranking], VARIANCE_DESCRIPTION, 2),
        ResultColumn("Total", total_errors, "The expected squared error on a fresh label: these two and the noise.", 3),
        ResultColumn(
            "Terms", [float(entry.candidate.model.effective_dof) for entry in ranking], "Its effective parameters.", 3
        ),
    ]
    return ResultTable("Kinds of curve", columns, _find_viewed_rank(context))


@node
def summarize_bias_variance_by_family(context: Context) -> str:
    """Name the family with the lowest expected error, and state its squared bias and variance."""
    best_entry, *other_entries = get_ranked_family_decompositions(context)
    model_name = capitalize_first(best_entry.candidate.model.name)
    terms_text = format_error_terms(best_entry.squared_bias, best_entry.variance)
    if not other_entries:
        return f"{model_name} has {terms_text}. No other curve suits these data."
    verb = "comes" if pipeline.get_simulation(context) else "seems to come"
    return f"{model_name} {verb} closest to the truth: {terms_text}."


def _explain_selected_family(context: Context, best_candidate: CandidateModel) -> str:
    """Explain why the final model is not of the family of `best_candidate`, or return "" if it is."""
    if (selected_model := pipeline.get_selected_model(context)).family.id == best_candidate.family.id:
        return ""
    if context.read_project(lambda project: project.model.family_key) != AUTOMATIC_KEY:
        return f"The final model is still {selected_model.name}, since you chose its kind."
    reason = "a simulation keeps the polynomial" if pipeline.get_simulation(context) else "these are only estimates"
    return f"The final model is still {selected_model.name}, since {reason}."


@node
def summarize_family_notes(context: Context) -> str:
    """Name a family whose error is mostly bias and one whose error is mostly variance, where there are any."""
    best_entry, *other_entries = get_ranked_family_decompositions(context)
    # Only a family without a complexity path has a fixed shape, which can be the wrong one.
    high_bias_names = [
        capitalize_first(entry.candidate.model.name)
        for entry in other_entries
        if entry.squared_bias > 2 * entry.variance and not entry.candidate.family.capabilities.has_path
    ]
    high_variance_names = [
        capitalize_first(entry.candidate.model.name)
        for entry in other_entries
        if entry.variance > max(entry.squared_bias, 1.1 * best_entry.variance)
    ]
    return join_sentences(
        summarize_reference_fit(context),
        f"{high_bias_names[0]} has the wrong shape." if high_bias_names else "",
        f"{high_variance_names[-1]} is flexible enough to follow the noise." if high_variance_names else "",
        _explain_selected_family(context, best_entry.candidate),
    )
