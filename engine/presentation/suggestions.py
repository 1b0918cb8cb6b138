"""Changes to the project that the data suggest. They are applied only when the user accepts them."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from engine import pipeline
from engine.data.dataset import Exclusion
from engine.graph.node import node
from engine.pipeline.context import Context
from engine.presentation.inference.summaries import summarize_outlier_effect
from engine.settings.project import Project


@dataclass(frozen=True, eq=False)
class AnalysisSuggestion:
    """A message, and a button that applies the change that it suggests."""

    message: str
    button_label: str
    apply: Callable[[Project], Project]
    """Returns the project with the change applied."""


def _suggest_outlier_exclusion(context: Context) -> AnalysisSuggestion | None:
    """Suggest excluding the outliers of the selected model, if it has any."""
    dataset, noise_model = pipeline.get_dataset(context), pipeline.get_selected_model(context).noise_model
    exclusions = [Exclusion(key, "a gross error") for key in dataset.row_keys[noise_model.outlier_indices].tolist()]
    if not exclusions:
        return None
    return AnalysisSuggestion(
        summarize_outlier_effect(context),
        "Exclude it" if len(exclusions) == 1 else "Exclude them",
        lambda project: replace(project, exclusions=(*project.exclusions, *exclusions)),
    )


def _suggest_ordered_split(context: Context) -> AnalysisSuggestion | None:
    """Suggest validating on the last rows if the data are a time series or autocorrelated, and are split at random."""
    predictor, noise_model = pipeline.get_dataset(context).predictors[0], pipeline.get_fit_result(context).noise_model
    is_sequential = predictor.time_encoding or noise_model.gls_statistics
    if context.read_project(lambda project: project.fit_settings.is_structured_split) or not is_sequential:
        return None
    is_correlated_in_x = noise_model.autocorrelation and noise_model.autocorrelation.x_ranks is not None
    order_column = predictor.name if predictor.time_encoding or is_correlated_in_x else None
    return AnalysisSuggestion(
        "These rows follow each other. To judge a forecast, validate on the last ones.",
        "Split in order",
        lambda project: replace(project, split=replace(project.split, scheme="ordered", order_column=order_column)),
    )


@node
def get_analysis_suggestion(context: Context) -> AnalysisSuggestion | None:
    """Return the most important suggestion, if any. A simulation has none."""
    if pipeline.get_simulation(context):
        return None
    return _suggest_outlier_exclusion(context) or _suggest_ordered_split(context)
