"""What groups contribute to each other's fits: starting values from a batched fit, and one model form for all."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from engine.data.dataset import Dataset
from engine.data.observations import Observations
from engine.groups.common_form import ModelForm
from engine.model_selection.candidates import apply_x_scale, build_swept_polynomials
from engine.model_selection.degree_sweep import sweep_degrees
from engine.model_selection.selection import select_model
from engine.model_selection.settings import FitSettings
from engine.models.base import ModelFamily, WarmStart
from engine.progress import Job
from engine.splits.split_dataset import SplitDataset
from engine.steps import StepRunner


@dataclass(frozen=True)
class BatchMember:
    """One group of a batched fit."""

    family: ModelFamily
    observations: Observations


def compute_warm_starts(members: Mapping[str, BatchMember]) -> Job[dict[str, WarmStart]]:
    """Return a start for each group that can be fitted, by name. All `members` have the same family."""
    family = next(iter(members.values())).family
    starts = yield from family.compute_warm_starts([member.observations for member in members.values()])
    return {group: start for group, start in zip(members, starts, strict=True) if start}


@dataclass(frozen=True, eq=False)
class PreferredForm:
    """The form that a group selects on its own."""

    form: ModelForm
    observations: Observations
    """The weighted inliers on which other groups' forms are scored."""


def select_preferred_form(split_dataset: SplitDataset, settings: FitSettings, run_step: StepRunner) -> PreferredForm:
    """Select a group's own form. If that has no parameters to compare, the group's polynomial stands in for it."""
    sweep = None if settings.warm_start else sweep_degrees(split_dataset, settings, run_step)
    selected = select_model(split_dataset, settings, sweep, run_step)
    form = ModelForm(selected.family, selected.complexity_index)
    if sweep and not selected.family.capabilities.has_parameters:
        form = ModelForm(sweep.family, sweep.selection.degree)
    inliers = split_dataset.development_set.without_rows(selected.noise_model.outlier_indices)
    return PreferredForm(form, selected.noise_model.apply_weights(inliers.observations))


def impose_form(form: ModelForm, dataset: Dataset, settings: FitSettings) -> FitSettings:
    """Return `settings` with the model fixed at `form`. A stored model of another form no longer applies."""
    stored = settings.stored_model
    if stored and (stored.family_id, stored.complexity_index) != (form.family.id, form.complexity_index):
        settings = replace(settings, stored_model=None)
    if form.family.id == apply_x_scale(build_swept_polynomials(dataset, settings), dataset).id:
        return replace(settings, selection=settings.selection.with_degree(form.complexity_index))
    selection = replace(settings.selection, family_id=form.family.id, complexity_index=form.complexity_index)
    return replace(settings, selection=selection, imposed_family=form.family)
