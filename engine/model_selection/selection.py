"""Selection of one model among the polynomial and the other families."""

from dataclasses import replace

from engine.data.observations import Observations
from engine.data.row_subset import RowSubset
from engine.errors import require
from engine.model_selection.candidates import (
    build_added_families,
    build_default_families,
    build_family_from_id,
    build_polynomials_in_log_x,
    can_use_log_x,
)
from engine.model_selection.degree_sweep import DegreeSweep, build_noise_settings
from engine.model_selection.model_comparison import (
    MAX_COMPARISON_ROWS,
    CandidateModel,
    ModelComparison,
    SelectedModel,
    estimate_model_uncertainty,
)
from engine.model_selection.model_selector import ModelSelector, score_families
from engine.model_selection.settings import FitSettings
from engine.model_selection.stored_model import StoredModel
from engine.models.base import ModelFamily, WarmStart
from engine.models.factory import build_family
from engine.noise.estimation import NoiseSettings, estimate_noise_model
from engine.progress import Job
from engine.splits.split_dataset import SplitDataset
from engine.steps import StepRunner


def select_model(
    split_dataset: SplitDataset, settings: FitSettings, sweep: DegreeSweep | None, run_step: StepRunner
) -> SelectedModel:
    """Return the model to fit, with its noise model. `sweep` is None if, and only if, there is a warm start."""
    if sweep is None:
        noise_settings = build_noise_settings(split_dataset.dataset, settings)
        assert settings.warm_start and noise_settings
        subset = split_dataset.development_set
        selected = run_step(
            "Examining the noise", _select_warm_started_model, settings.warm_start, subset, noise_settings
        )
    elif candidate := select_candidate(split_dataset, settings, sweep, run_step):
        selected = _convert_candidate(split_dataset, settings, sweep, candidate, run_step)
    else:
        return SelectedModel(sweep.family, sweep.selection.degree, sweep.noise_model, sweep.validation_curve.fit_path)
    return _restore_stored_model(split_dataset, settings, selected, run_step) if settings.stored_model else selected


def select_candidate(
    split_dataset: SplitDataset, settings: FitSettings, sweep: DegreeSweep, run_step: StepRunner
) -> CandidateModel | None:
    """Return the candidate that the user, an earlier selection or the comparison picks. None is the polynomial."""
    family = build_specified_family(split_dataset, settings, run_step)
    stored_id = settings.stored_model and settings.stored_model.family_id
    family_id = family.id if family else stored_id or settings.selection.family_id
    if family_id == sweep.family.id or not (family_id or settings.is_family_automatic):
        return None
    comparison = compare_eligible_families(split_dataset, settings, sweep, run_step)
    if family_id:
        candidate = comparison.find_candidate(family_id)
        require(candidate, "The curve that was chosen does not suit these data. Choose another, or Automatic.")
    else:
        selector = build_selector(split_dataset, settings, sweep, run_step)
        candidate = run_step("Trying other curves", ModelSelector.select_model, selector, comparison)
    return None if candidate is comparison.polynomial else candidate


def compare_eligible_families(
    split_dataset: SplitDataset, settings: FitSettings, sweep: DegreeSweep, run_step: StepRunner
) -> ModelComparison:
    """Score only the families that the settings allow to be selected."""
    is_fixed_candidate = settings.selection.family_id and not build_specified_family(split_dataset, settings, run_step)
    if settings.is_family_automatic or is_fixed_candidate:
        return compare_all_families(split_dataset, settings, sweep, run_step)
    return _compare_specified_family(split_dataset, settings, sweep, run_step)


def compare_all_families(
    split_dataset: SplitDataset, settings: FitSettings, sweep: DegreeSweep, run_step: StepRunner
) -> ModelComparison:
    """Score the polynomial, the family that the user specified or added, and those that suit the data."""
    dataset, sample = split_dataset.dataset, _get_comparison_sample(split_dataset, run_step)
    added = run_step("Trying other curves", build_added_families, dataset, sample, settings.model)
    families = {family.id: family for family in (*added, *list_default_families(split_dataset, settings, run_step))}
    if (stored := settings.stored_model) and stored.family_id not in (*families, sweep.family.id):
        families[stored.family_id] = build_family_from_id(dataset, sample, settings, stored.family_id)
    if specified := build_specified_family(split_dataset, settings, run_step):
        families.pop(specified.id, None)
    selector = build_selector(split_dataset, settings, sweep, run_step)
    comparison = _compare_specified_family(split_dataset, settings, sweep, run_step)
    return run_step("Trying other curves", score_families, selector, comparison, list(families.values()))


def build_selector(
    split_dataset: SplitDataset, settings: FitSettings, sweep: DegreeSweep, run_step: StepRunner
) -> ModelSelector:
    """Return the rows, folds and noise model that every family is scored on."""
    return ModelSelector(
        run_step("Sampling the rows", _sample_development_set, split_dataset),
        split_dataset.split,
        sweep.noise_model,
        build_noise_settings(split_dataset.dataset, settings),
        settings.selection.rule,
        settings.is_structured_split,
        settings.skip_inadmissible,
    )


def build_specified_family(
    split_dataset: SplitDataset, settings: FitSettings, run_step: StepRunner
) -> ModelFamily | None:
    """Return the family that the user or the other groups prescribe, unless it is the polynomial."""
    if settings.imposed_family or settings.model.allows_polynomial:
        return settings.imposed_family
    sample, key = _get_comparison_sample(split_dataset, run_step), settings.model.family_key
    return run_step("Fitting the curve", build_family, split_dataset.dataset, sample, settings.model, key)


def list_default_families(
    split_dataset: SplitDataset, settings: FitSettings, run_step: StepRunner
) -> list[ModelFamily]:
    """Return the families that suit the data. None of them would pass through a fixed point."""
    dataset = split_dataset.dataset
    if settings.has_fixed_point or not dataset.first_continuous_predictor:
        return []
    in_log_x = (
        [build_polynomials_in_log_x(dataset, settings)]
        if run_step("Trying other curves", can_use_log_x, dataset)
        else []
    )
    sample = _get_comparison_sample(split_dataset, run_step)
    return in_log_x + run_step("Trying other curves", build_default_families, dataset, sample, settings.model)


def _select_warm_started_model(start: WarmStart, subset: RowSubset, settings: NoiseSettings) -> Job[SelectedModel]:
    """Estimate only the noise model, which is all that the final fit of a single candidate needs."""
    model = start.to_model(subset.observations)
    noise_model = yield from estimate_noise_model(model.family, subset, settings, start.to_fit_path(model))
    assert noise_model.pilot_model
    return SelectedModel(model.family, model.complexity_index, noise_model, start.to_fit_path(noise_model.pilot_model))


def _sample_development_set(split_dataset: SplitDataset) -> RowSubset:
    return split_dataset.development_set.subsample(MAX_COMPARISON_ROWS)


def _get_comparison_sample(split_dataset: SplitDataset, run_step: StepRunner) -> Observations:
    return run_step("Sampling the rows", _sample_development_set, split_dataset).observations


def _compare_specified_family(
    split_dataset: SplitDataset, settings: FitSettings, sweep: DegreeSweep, run_step: StepRunner
) -> ModelComparison:
    selector = build_selector(split_dataset, settings, sweep, run_step)
    curve, degree = sweep.validation_curve, sweep.selection.degree
    comparison = run_step("Fitting the curve", ModelSelector.start_comparison, selector, curve, degree)
    if family := build_specified_family(split_dataset, settings, run_step):
        return run_step("Fitting the curve", score_families, selector, comparison, [family], is_user_requested=True)
    return comparison


def _convert_candidate(
    split_dataset: SplitDataset,
    settings: FitSettings,
    sweep: DegreeSweep,
    candidate: CandidateModel,
    run_step: StepRunner,
) -> SelectedModel:
    """Fit `candidate` to the whole development set, at any fixed complexity, and attach its close competitors."""
    selector, selected = (
        build_selector(split_dataset, settings, sweep, run_step),
        SelectedModel.from_candidate(candidate),
    )
    if selector.development_set is not split_dataset.development_set:
        status_text = "Fitting the chosen curve to all rows"
        selected = run_step(
            status_text, ModelSelector.refit_candidate, selector, candidate, split_dataset.development_set
        )
    fixed_index = settings.selection.complexity_index
    if fixed_index is not None and fixed_index in selected.fit_path.complexity_indices:
        selected = replace(selected, complexity_index=fixed_index)
    if build_specified_family(split_dataset, settings, run_step):
        return selected
    comparison = compare_eligible_families(split_dataset, settings, sweep, run_step)
    return replace(selected, model_uncertainty=estimate_model_uncertainty(comparison, candidate))


def _restore_stored_model(
    split_dataset: SplitDataset, settings: FitSettings, selected: SelectedModel, run_step: StepRunner
) -> SelectedModel:
    stored, sample = settings.stored_model, _get_comparison_sample(split_dataset, run_step)
    assert stored
    families = {
        family_id: build_family_from_id(split_dataset.dataset, sample, settings, family_id)
        for family_id in stored.family_ids
    }
    return run_step("Restoring the selected model", StoredModel.restore, stored, selected, families)
