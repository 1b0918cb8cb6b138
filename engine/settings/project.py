"""Everything that the user chose: immutable, validated, and all that a project file needs to hold."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from engine.arrays import IntArray
from engine.bias_variance.decomposition import ResamplingSettings
from engine.bias_variance.estimators import PopulationSettings
from engine.calibration.settings import AssaySettings, FixedPredictor
from engine.data.column_settings import ColumnSettings, resolve_columns
from engine.data.dataset import Exclusion
from engine.data.row_matches import UNMATCHED, build_row_key_mapping
from engine.data.simulation import SimulationSettings
from engine.data.source import DataSource, map_sources
from engine.data.table import Column, Table
from engine.data.transformed_table import make_unique_name
from engine.data.transforms.definitions import Transforms
from engine.data.transforms.reshape import FILE_COLUMN_NAME
from engine.data.transforms.runner import apply_transforms, preview_schema
from engine.data.transforms.settings_updates import drop_missing_columns, remap_exclusions
from engine.data.user_input import PredictionQuery
from engine.errors import InputError
from engine.groups.settings import GroupSettings
from engine.inference.settings import InferenceSettings
from engine.model_selection.settings import CorrelationMode, FitSettings, SelectionSettings, validate_degree
from engine.model_selection.stored_model import StoredModel
from engine.models.settings import POLYNOMIAL_KEY, ModelSettings
from engine.progress import run_to_completion
from engine.settings.appearance import AppearanceSettings
from engine.settings.report import ReportSettings
from engine.splits.splitters import SplitSettings


@dataclass(frozen=True, eq=False)
class SavedDraws:
    """The random draws at the time of saving, which another version of numpy might not repeat."""

    simulation: SimulationSettings | None = None
    table: Table | None = None
    """The rows that `simulation` drew."""
    row_digest: str = ""
    split_settings: SplitSettings | None = None
    split_labels: IntArray | None = None
    """The split that `split_settings` drew for the rows with `row_digest`."""


@dataclass(frozen=True, eq=False)
class SavedSelection:
    """The model that was selected at the time of saving. It is used as long as its inputs are unchanged."""

    group: str | None
    input_digest: str
    model_settings: ModelSettings
    selection_settings: tuple[SelectionSettings, ...]
    """Those that it was selected under and, if there is a test set, those that opening it would lock."""
    stored_model: StoredModel


@dataclass(frozen=True)
class SelectionLock:
    """The change that opening the test set made to the selection settings. It binds these data and no others."""

    before: SelectionSettings
    after: SelectionSettings


@dataclass(frozen=True)
class GroupSelection:
    """The selection settings that one group has in place of the project's."""

    group: str
    selection: SelectionSettings
    selection_lock: SelectionLock | None = None


def _unlock_selection(settings: Project | GroupSelection) -> SelectionSettings:
    lock = settings.selection_lock
    return lock.before if lock and lock.after == settings.selection else settings.selection


@dataclass(frozen=True, kw_only=True)
class Project:
    """The data and all settings. The defaults are the calibration demo."""

    simulation: SimulationSettings = field(default_factory=SimulationSettings)
    sources: tuple[DataSource, ...] = ()
    """Loaded data, which are stacked if there are several. Without any, the simulation is used."""
    transforms: Transforms = ()
    columns: ColumnSettings = field(default_factory=ColumnSettings)
    exclusions: tuple[Exclusion, ...] = ()
    split: SplitSettings = field(default_factory=SplitSettings)
    max_degree: int | None = None
    through_origin: bool = False
    model: ModelSettings = field(default_factory=ModelSettings)
    correlation: CorrelationMode = "auto"
    selection: SelectionSettings = field(default_factory=SelectionSettings)
    selection_lock: SelectionLock | None = None
    grouping: GroupSettings = field(default_factory=GroupSettings)
    group_selections: tuple[GroupSelection, ...] = ()
    resampling: ResamplingSettings = field(default_factory=ResamplingSettings)
    population: PopulationSettings = field(default_factory=PopulationSettings)
    inference: InferenceSettings = field(default_factory=InferenceSettings)
    prediction_query: PredictionQuery = field(default_factory=PredictionQuery)
    inverse_query: PredictionQuery = field(default_factory=PredictionQuery)
    fixed_predictors: tuple[FixedPredictor, ...] = ()
    assay: AssaySettings = field(default_factory=AssaySettings)
    appearance: AppearanceSettings = field(default_factory=AppearanceSettings)
    report: ReportSettings = field(default_factory=ReportSettings)
    note: str = ""
    """For an example: what to look for, and its credit."""
    saved_draws: SavedDraws | None = None
    saved_selections: tuple[SavedSelection, ...] = ()

    def __post_init__(self) -> None:
        validate_degree(self.max_degree)

    @property
    def table(self) -> Table | None:
        """The first source as it was read, or None for a simulation. `pipeline.get_table` is what is analyzed."""
        return self.sources[0].table if self.sources else None

    @property
    def tables(self) -> tuple[Table, ...]:
        """Each source as it was read."""
        return tuple(source.table for source in self.sources)

    @cached_property
    def transformed_columns(self) -> tuple[Column, ...]:
        """The columns after the transforms, for their names and kinds. They may hold only the first rows."""
        return preview_schema(self.tables, self.transforms).columns if self.sources else ()

    @property
    def predictor_names(self) -> tuple[str, ...]:
        """The x columns, or the variables of the simulation's formula."""
        return self.columns.x if self.sources else self.simulation.true_function.predictor_names

    @property
    def reserved_columns(self) -> tuple[str | None, ...]:
        """The columns that the split or the groups use, and that therefore are not detected as x or y."""
        return self.split.group_column, self.split.role_column, *(self.grouping.group_by or ())

    @cached_property
    def fit_settings(self) -> FitSettings:
        """The settings that affect model selection."""
        split = self.split
        return FitSettings(
            model=self.model,
            selection=self.selection,
            max_degree=self.max_degree,
            through_origin=self.through_origin,
            correlation=self.correlation,
            is_structured_split=bool(split.group_column) or split.has_predefined_roles or split.scheme == "ordered",
            is_simulation=not self.sources,
        )

    @property
    def has_automatic_choices(self) -> bool:
        """Whether loaded data decide the weights, the correlation, the family or the rule for the degree."""
        selection, family_key = self.selection, self.model.family_key
        is_degree_open = family_key == POLYNOMIAL_KEY and selection.degree is None and selection.rule is None
        is_noise_open = "auto" in (self.columns.weighting, self.correlation)
        return bool(self.sources) and (is_noise_open or is_degree_open or self.fit_settings.is_family_automatic)

    @cached_property
    def _group_projects(self) -> dict[str | None, Project]:
        return {
            override.group: replace(self, selection=override.selection, selection_lock=override.selection_lock)
            for override in self.group_selections
        }

    def for_group(self, group: str | None) -> Project:
        """Return the project with the selection settings of `group`, if it has its own."""
        return self._group_projects.get(group, self)

    @cached_property
    def _saved_selection_by_group(self) -> dict[str | None, SavedSelection]:
        return {saved.group: saved for saved in self.saved_selections}

    def find_saved_selection(self, group: str | None) -> SavedSelection | None:
        """Return the saved selection of `group`, unless its model or selection settings have changed since."""
        saved, selection = self._saved_selection_by_group.get(group), self.for_group(group).selection
        return saved if saved and saved.model_settings == self.model and selection in saved.selection_settings else None

    @property
    def _common_selection_settings(self) -> tuple[object, ...]:
        """The settings of model selection that no group can have for itself."""
        model, selection, grouping = self.model, self.selection, self.grouping
        return (
            (model.family_key, model.formula),
            (selection.rule, selection.skip_inadmissible),
            (grouping.group_by, grouping.has_common_form),
        )

    def apply_edit(self, group: str | None, edit: Callable[[Project], Project]) -> Project:
        """Apply an `edit` that is made while `group` is in view.

        A degree or family that is fixed for one group holds for it alone, and all other settings are common.
        Selecting another family or rule for all groups discards what was fixed for each.
        """
        before = self.for_group(group)
        after = edit(before)
        if after.group_selections != before.group_selections:
            return after
        with_project_selection = replace(after, selection=self.selection, selection_lock=self.selection_lock)
        is_common_changed = after._common_selection_settings != before._common_selection_settings
        if group is None or is_common_changed or after.grouping.has_common_form:
            if after.selection == before.selection and before is not self:
                after = with_project_selection
            is_changed = after._common_selection_settings != self._common_selection_settings
            return replace(after, group_selections=()) if is_changed or after.selection != self.selection else after
        overrides = {override.group: override for override in self.group_selections}
        if after.selection != before.selection:
            overrides[group] = GroupSelection(group, after.selection, after.selection_lock)
        return replace(with_project_selection, group_selections=tuple(overrides.values()))

    def with_resolved_columns(self) -> Project:
        """Return a copy with the detected x and y filled in and column numbers replaced by names, if possible."""
        if not self.sources:
            return self
        with suppress(InputError):
            if self.columns.x and self.columns.y:
                table = preview_schema(self.tables, self.transforms)
            else:
                table = run_to_completion(apply_transforms(self.tables, self.transforms))
            return replace(self, columns=resolve_columns(table, self.columns, self.reserved_columns))
        return self

    def with_transforms(self, transforms: Transforms) -> Project:
        """Return a copy with other `transforms`, and without the settings for columns and cells that they remove."""
        old_table, new_table = preview_schema(self.tables, self.transforms), preview_schema(self.tables, transforms)
        removed_names = old_table.column_index_by_name.keys() - new_table.column_index_by_name.keys()
        group_by = self.grouping.group_by and tuple(
            name for name in self.grouping.group_by if name not in removed_names
        )
        return replace(
            self,
            transforms=transforms,
            columns=drop_missing_columns(self.columns, new_table),
            exclusions=remap_exclusions(self.exclusions, old_table, new_table),
            grouping=replace(self.grouping, group_by=group_by),
        )

    def with_locked_selection(self, selection: SelectionSettings) -> Project:
        """Return a copy in which `selection` fixes the model, as opening the test set does."""
        if selection == self.selection:
            return self
        return replace(self, selection=selection, selection_lock=SelectionLock(self.selection, selection))

    def with_simulation(self, simulation: SimulationSettings) -> Project:
        """Return a copy with `simulation`. A new seed is a new study, to which a fixed degree does not apply."""
        is_same_study = simulation.seed == self.simulation.seed
        selection = self.selection if is_same_study else SelectionSettings(rule=self.selection.rule)
        return replace(self, simulation=simulation, selection=selection)

    def has_same_tables(self, other: Project) -> bool:
        """Return whether `other` has the same sheet and table of the same files, with the same column names."""

        def identify_table(table: Table) -> object:
            return table.checksum, table.table_selector, list(table.column_index_by_name)

        return list(map(identify_table, self.tables)) == list(map(identify_table, other.tables))

    def with_column_settings(self, other: Project) -> Project:
        """Return a copy with all settings of `other` that refer to columns or rows."""
        return replace(
            self,
            transforms=other.transforms,
            columns=other.columns,
            exclusions=other.exclusions,
            split=other.split,
            fixed_predictors=other.fixed_predictors,
            assay=other.assay,
            grouping=other.grouping,
        )

    def with_reloaded_sources(self, reloaded: Mapping[DataSource, DataSource]) -> Project:
        """Return the same settings on the `reloaded` sources. Exclusions of deleted or corrected rows are dropped."""
        project = map_sources(self, lambda source: reloaded.get(source, source))
        for old_table, new_table in zip(self.tables[:1], project.tables, strict=False):
            has_lost_columns = old_table.column_index_by_name.keys() - new_table.column_index_by_name.keys()
            # Reading the file with other options can rename its columns, and then only the defaults make sense.
            if has_lost_columns and old_table.requested_options != new_table.requested_options:
                defaults = Project(split=SplitSettings(seed=self.split.seed))
                return project.with_column_settings(defaults).with_resolved_columns()
        if not self.exclusions:
            return project
        old_keys = np.array([exclusion.row_key for exclusion in self.exclusions])
        new_keys = build_row_key_mapping(self.tables, project.tables)(old_keys).tolist()
        pairs = zip(new_keys, self.exclusions, strict=True)
        return replace(project, exclusions=tuple(Exclusion(key, old.reason) for key, old in pairs if key != UNMATCHED))

    def _adapt_grouping(self, sources: tuple[DataSource, ...]) -> GroupSettings:
        """Turn the groups of one file into groups within each of several `sources`, or the other way round."""
        group_by = self.grouping.group_by
        if not group_by or (len(self.sources) > 1) == (len(sources) > 1):
            return self.grouping
        file_column = make_unique_name(FILE_COLUMN_NAME, list(sources[0].table.column_index_by_name))
        names = tuple(name for name in group_by if name != file_column)
        return replace(self.grouping, group_by=(*names, file_column) if len(sources) > 1 else names or None)

    def apply_to_sources(self, sources: tuple[DataSource, ...]) -> Project:
        """Return the same settings on other data, without what belongs to these data, such as exclusions and notes."""
        selection = _unlock_selection(self)
        overrides = [GroupSelection(override.group, _unlock_selection(override)) for override in self.group_selections]
        return replace(
            self,
            sources=sources,
            exclusions=(),
            selection=selection,
            group_selections=tuple(override for override in overrides if override.selection != selection),
            selection_lock=None,
            grouping=self._adapt_grouping(sources),
            prediction_query=PredictionQuery(self.prediction_query.text),
            inverse_query=PredictionQuery(),
            report=replace(self.report, notes=""),
            note="",
            saved_draws=None,
            saved_selections=(),
        ).with_resolved_columns()
