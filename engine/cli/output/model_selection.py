"""Output about model selection: the degree sweep and the comparison of model families."""

import numpy as np

from engine import pipeline
from engine.cli.output.formats import JsonObject, TextBlock
from engine.model_selection.model_comparison import CandidateModel
from engine.model_selection.validation_curve import convert_mse_to_metric
from engine.models.base import ModelFamily
from engine.models.settings import AUTOMATIC_KEY
from engine.pipeline.context import Evaluator
from engine.presentation.inference.summaries import (
    summarize_outlier_effect,
    summarize_selection_headline,
    summarize_selection_notes,
)
from engine.presentation.model_selection.comparison_plots import tabulate_model_comparison
from engine.presentation.model_selection.summaries import summarize_split, summarize_test_set
from engine.presentation.model_selection.tables import tabulate_sweep_errors
from engine.settings.project import Project


def build_sweep_json(evaluator: Evaluator) -> JsonObject:
    """Return the `sweep` object. Its test scores are None unless the test set is open."""
    validation_curve = pipeline.get_validation_curve(evaluator)
    test_scores, criteria = pipeline.get_polynomial_test_scores(evaluator), pipeline.get_criteria(evaluator)
    selected_degree, validation_mse = pipeline.get_selected_degree(evaluator), validation_curve.validation_scores.mse
    degree_index = validation_curve.degrees.index(selected_degree)
    with np.errstate(all="ignore"):
        return {
            "degree": validation_curve.degrees,
            "terms": validation_curve.fit_path.effective_dof.astype(int),
            "train_mse": validation_curve.training_mse,
            "validation_mse": validation_mse,
            "validation_se": validation_curve.validation_scores.standard_error,
            "validation_r2": convert_mse_to_metric("r2", validation_mse, validation_curve.baseline_validation_mse),
            "test_mse": test_scores and test_scores.scores.mse,
            "test_r2": test_scores and convert_mse_to_metric("r2", test_scores.scores.mse, test_scores.baseline_mse),
            "test_interval": test_scores and [test_scores.mse_lower[degree_index], test_scores.mse_upper[degree_index]],
            "aicc": criteria.aicc,
            "bic": criteria.bic,
            "f": criteria.f_statistic,
            "p": criteria.p_value,
            "lack_of_fit_p": criteria.lack_of_fit_p_value,
            "rule": pipeline.get_rule(evaluator),
            "picks": criteria.degree_by_rule,
            "selected_degree": selected_degree,
            "seal": pipeline.get_test_set_status(evaluator),
        }


def _should_list_all_families(project: Project) -> bool:
    """Return whether the settings request a comparison of families. It is listed even if the selection is locked."""
    is_automatic = project.model.family_key == AUTOMATIC_KEY
    return bool(project.model.extra_family_keys or (is_automatic and (project.model.formula or project.sources)))


def build_model_comparison_json(evaluator: Evaluator) -> list[JsonObject]:
    """Return the `rivals` array: the families that were scored, and then those whose fit failed."""
    has_all_families = _should_list_all_families(evaluator.request.project)
    comparison = evaluator.get(pipeline.get_model_comparison if has_all_families else pipeline.get_deciding_comparison)
    selected_id = pipeline.get_selected_model(evaluator).family.id

    def build_row(
        family: ModelFamily, candidate: CandidateModel | None = None, failure_reason: str | None = None
    ) -> JsonObject:
        return {
            "family": family.key,
            "x_scale": family.x_scale,
            "chosen": family.id == selected_id,
            "terms": candidate and candidate.model.effective_dof,
            "validation_mse": candidate and candidate.mse,
            "validation_se": candidate and candidate.standard_error,
            "aicc": candidate and candidate.aicc,
            "failed": failure_reason,
        }

    return [
        *(build_row(candidate.family, candidate) for candidate in comparison.candidates),
        *(build_row(failure.family, failure_reason=failure.reason) for failure in comparison.failures),
    ]


def build_model_selection_text(evaluator: Evaluator) -> list[TextBlock]:
    """Return the split, the errors by degree and by family, the selected model and the status of the test set."""
    has_all_families = _should_list_all_families(evaluator.request.project)
    return [
        summarize_split(evaluator),
        tabulate_sweep_errors(evaluator),
        tabulate_model_comparison(evaluator)
        if has_all_families and pipeline.get_model_comparison(evaluator).alternatives
        else None,
        summarize_selection_headline(evaluator),
        summarize_outlier_effect(evaluator),
        summarize_selection_notes(evaluator),
        summarize_test_set(evaluator),
    ]
