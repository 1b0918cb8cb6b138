"""Split settings, and the assignment of a label (fold, validation, test or excluded) to each row."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from engine import limits
from engine.arrays import BoolArray, IntArray
from engine.data.column_settings import find_column
from engine.data.dataset import Dataset
from engine.errors import require
from engine.splits.units import (
    SplitUnits,
    draw_shuffled_labels,
    get_required_values,
    rank_units_by_appearance,
    rank_units_by_value,
)

SplitScheme = Literal["auto", "holdout", "kfold", "loo", "ordered", "roles"]
"""The scheme that the user selects. It is resolved to a `ValidationMethod`."""
ValidationMethod = Literal["holdout", "kfold", "loo"]

TRAIN, VALIDATION, TEST, EXCLUDED = 0, -1, -2, -3
"""Split labels. In k-fold cross-validation, the label of a training row is its fold index."""
SPLIT_LABEL_BY_ROLE = frozendict(
    train=TRAIN,
    training=TRAIN,
    test=TEST,
    testing=TEST,
    validation=VALIDATION,
    validate=VALIDATION,
    valid=VALIDATION,
    val=VALIDATION,
)
MIN_UNITS_FOR_TEST_SET = 50
"""With fewer units, the defaults are leave-one-out cross-validation and no test set."""
DEFAULT_TEST_FRACTION = 0.2
TEST_RNG_STREAM, FOLD_RNG_STREAM = 0, 1
"""Independent random streams, so that the test set does not change with the scheme or the fold count."""


@dataclass(frozen=True, kw_only=True)
class SplitSettings:
    """The user's settings for the split. Where a value is None, the default depends on the data."""

    scheme: SplitScheme = "auto"
    fold_count: int | None = None
    validation_fraction: float = 0.2
    test_fraction: float | None = None
    seed: int = 0
    group_column: str | None = None
    """The column whose values define groups of rows that are held out together."""
    role_column: str | None = None
    """The column that assigns each row to the training, validation or test set."""
    order_column: str | None = None
    """The sort key of the "ordered" scheme. None uses the file order."""
    has_replicates: bool | None = None
    """Whether rows with equal x are held out together."""

    def __post_init__(self) -> None:
        require(self.fold_count is None or self.fold_count >= 2, "At least 2 folds are needed.")
        limits.require_at_most(self.fold_count or 0, limits.MAX_FOLDS, "folds")
        require(0 < self.validation_fraction < 1, "The validation share must lie between 0 and 1 (100%).")
        require(0 <= (self.test_fraction or 0) < 1, "The test share must be 0, or between 0 and 1 (100%).")
        require(self.seed >= 0, "The seed cannot be negative.")

    @property
    def has_predefined_roles(self) -> bool:
        """Whether a column assigns the roles. If it has no validation rows, the training rows are cross-validated."""
        return self.scheme == "roles" or self.role_column is not None

    @property
    def is_holdout(self) -> bool:
        """Whether the scheme uses a single validation set, either random or ordered."""
        return self.scheme in ("holdout", "ordered")

    def resolve_test_fraction(self, dataset: Dataset, units: SplitUnits) -> float:
        """Return `test_fraction`, or its default for `dataset` if it is None."""
        if self.test_fraction is not None:
            return self.test_fraction
        # A dataset with sample types is an assay run, whose quality-control samples serve as the test.
        needs_test_set = self.is_holdout or (units.unit_count >= MIN_UNITS_FOR_TEST_SET and not dataset.sample_types)
        return DEFAULT_TEST_FRACTION if needs_test_set else 0.0


@dataclass(frozen=True, eq=False)
class Split:
    """The assignment of every row of a dataset to a fold, the validation set or the test set."""

    method: ValidationMethod
    split_labels: IntArray
    """Shape (row_count,). `VALIDATION`, `TEST`, `EXCLUDED`, or a training row's fold index (0 without folds)."""
    unit_ids: IntArray | None
    """Shape (row_count,). Rows with the same ID are held out together. None if each row is a unit."""
    unit_count: int
    """The number of units that have at least one row that is not excluded."""
    has_replicates: bool
    is_randomized: bool
    """Whether the validation rows depend on the seed."""
    description: str
    """A one-sentence summary for the user."""
    labels_before_exclusion: IntArray
    """`split_labels` without the exclusions. An excluded test row still belongs to the sealed test set."""


@dataclass(frozen=True, eq=False)
class _DevelopmentSplit:
    """The split of the development set: the rows outside the test set."""

    method: ValidationMethod
    split_labels: IntArray
    """One label per unit, in rank order, or one per row after broadcasting."""
    is_randomized: bool
    description: str


def compute_subset_size(fraction: float, unit_count: int) -> int:
    """Round `fraction * unit_count` to the nearest integer. The result is at least 1 unless `fraction` is 0."""
    return max(int(fraction * unit_count + 0.5), 1) if fraction else 0


def compute_fold_sizes(unit_count: int, fold_count: int) -> list[int]:
    """Divide `unit_count` into `fold_count` sizes that differ by at most 1, with the larger sizes first."""
    return [unit_count // fold_count + (fold_index < unit_count % fold_count) for fold_index in range(fold_count)]


def parse_role_column(dataset: Dataset, column_name: str | None) -> IntArray:
    """Return the split label that the column `column_name` assigns to each row, shape (row_count,).

    Raises:
        InputError: If the column is missing, or if a row's value is not a key of `SPLIT_LABEL_BY_ROLE`.
    """
    require(column_name, "Choose the column that says train, validation or test for each row.")
    column = find_column(dataset.table, str(column_name))
    require(column.kind == "text", f"“{column.name}” must say train, validation or test for each row.")
    label_by_code = [SPLIT_LABEL_BY_ROLE.get(role.strip().lower(), EXCLUDED) for role in column.labels]
    codes = get_required_values(dataset, column.name).astype(np.intp)
    split_labels: IntArray = np.array(label_by_code, np.int16)[codes]
    dataset.raise_for_invalid_rows(split_labels == EXCLUDED, f"“{column.name}” must say train, validation or test")
    return split_labels


def _assign_folds(
    settings: SplitSettings, unit_count: int, included_unit_count: int, noun: str, *, is_small_sample: bool
) -> _DevelopmentSplit:
    """Assign the units of the development set to cross-validation folds.

    Args:
        settings: Provides the scheme, the fold count and the seed.
        unit_count: The number of units to assign. It counts excluded units, so that an exclusion changes no fold.
        included_unit_count: The number of units with a row that is not excluded, for the description.
        noun: The plural noun for the units, such as "rows".
        is_small_sample: Whether the default is leave-one-out instead of k-fold cross-validation.
    """
    require(
        unit_count >= 2, f"Cross-validation needs at least 2 {noun} outside the test set, and there are {unit_count}."
    )
    if settings.scheme == "loo" or (settings.scheme != "kfold" and settings.fold_count is None and is_small_sample):
        description = f"Leaving out one of {included_unit_count:,} {noun} at a time"
        if not settings.group_column:
            return _DevelopmentSplit("loo", np.zeros(unit_count, np.int8), False, description)
        limits.require_at_most(unit_count, limits.MAX_FOLDS, "groups to leave out one at a time")
        return _DevelopmentSplit("kfold", np.arange(unit_count, dtype=np.int16), False, description)
    fold_count = settings.fold_count or min(10, unit_count)
    require(
        fold_count <= unit_count,
        f"{fold_count} folds need at least {fold_count} {noun}, and there are {unit_count}. Use fewer folds.",
    )
    rng = np.random.default_rng([settings.seed, FOLD_RNG_STREAM])
    labels = draw_shuffled_labels(rng, compute_fold_sizes(unit_count, fold_count))
    description = f"{fold_count}-fold cross-validation of {included_unit_count:,} {noun}"
    return _DevelopmentSplit("kfold", labels, True, description)


def _assign_holdout(settings: SplitSettings, development_unit_count: int, units: SplitUnits) -> _DevelopmentSplit:
    """Assign the units of the development set to training or validation. The fraction refers to all `units`."""
    validation_count = compute_subset_size(settings.validation_fraction, units.unit_count)
    training_count = development_unit_count - validation_count
    noun = units.plural_noun
    require(
        training_count >= 1,
        f"The validation and test shares leave none of the {units.unit_count:,} {noun} to train on.",
    )
    labels = np.array([TRAIN, VALIDATION], np.int8)
    counts = [training_count, validation_count]
    if settings.scheme == "ordered":
        description = f"Training on the first {training_count:,} {noun} and validating on the next {validation_count:,}"
        return _DevelopmentSplit("holdout", np.repeat(labels, counts), False, description)
    rng = np.random.default_rng([settings.seed, FOLD_RNG_STREAM])
    description = f"Training on {training_count:,} {noun} and validating on {validation_count:,}"
    return _DevelopmentSplit("holdout", labels[draw_shuffled_labels(rng, counts)], True, description)


def _split_development_set(
    dataset: Dataset, settings: SplitSettings, units: SplitUnits, development_mask: BoolArray
) -> _DevelopmentSplit:
    """Choose the validation method, and assign a label to each row in `development_mask`."""
    has_roles = settings.has_predefined_roles
    if has_roles and VALIDATION in (labels := parse_role_column(dataset, settings.role_column)[development_mask]):
        training_count = np.count_nonzero(labels == TRAIN)
        validation_count = np.count_nonzero(labels == VALIDATION)
        description = f"Training on {training_count:,} rows and validating on {validation_count:,}"
        return _DevelopmentSplit("holdout", labels, False, description)
    ranking = (
        rank_units_by_appearance(dataset, settings.order_column, units, development_mask)
        if settings.scheme == "ordered" and not has_roles
        else rank_units_by_value(dataset.observations, units.unit_ids, development_mask)
    )
    if settings.is_holdout and not has_roles:
        unit_split = _assign_holdout(settings, ranking.unit_count, units)
    else:
        is_small = (ranking.unit_count if has_roles else units.unit_count) < MIN_UNITS_FOR_TEST_SET
        included_mask = development_mask.copy()
        included_mask[dataset.excluded_indices] = False
        unit_split = _assign_folds(
            settings, ranking.unit_count, units.count_units(included_mask), units.plural_noun, is_small_sample=is_small
        )
    return replace(unit_split, split_labels=ranking.broadcast_to_rows(unit_split.split_labels))


def _describe_test_set(dataset: Dataset, settings: SplitSettings, units: SplitUnits, test_mask: BoolArray) -> str:
    """Return a clause that states the size of the test set, or that there is none."""
    if test_mask.any():
        if settings.has_predefined_roles:
            return f"{np.count_nonzero(test_mask):,} rows form the test set"
        return f"{units.count_units(test_mask):,} more form the test set"
    if settings.has_predefined_roles or settings.test_fraction is not None or dataset.sample_types:
        return "no test set"
    return f"too few {'groups' if settings.group_column else 'rows'} for a test set"


def build_split(
    dataset: Dataset,
    settings: SplitSettings,
    units: SplitUnits,
    test_mask: BoolArray,
    saved_labels: IntArray | None = None,
) -> Split:
    """Assign a split label to every row of `dataset`.

    Args:
        dataset: The rows to split, including the excluded ones.
        settings: The user's settings for the split.
        units: The sets of rows that are held out together.
        test_mask: True for the rows of the test set, shape (row_count,).
        saved_labels: The labels stored in a project file. They take precedence outside the test set, because another
            numpy version may draw different labels from the same seed.

    Raises:
        InputError: If there are too few units for `settings`, or if `saved_labels` are out of range.
    """
    development_mask = ~test_mask
    development_split = _split_development_set(dataset, settings, units, development_mask)
    labels = np.full(len(test_mask), TEST, development_split.split_labels.dtype)
    labels[development_mask] = development_split.split_labels
    if saved_labels is not None:
        require(
            TEST <= saved_labels.min() <= saved_labels.max() <= labels.max(),
            "The saved split does not fit the saved data.",
        )
        labels = np.where(test_mask, TEST, np.where(saved_labels == TEST, labels, saved_labels))

    labels_before_exclusion = labels
    unit_count = units.unit_count
    clauses = [development_split.description, _describe_test_set(dataset, settings, units, test_mask)]
    if len(dataset.excluded_indices):
        labels = labels.copy()
        labels[dataset.excluded_indices] = EXCLUDED
        unit_count = units.count_units(labels != EXCLUDED)
        clauses.append(f"{len(dataset.excluded_indices):,} excluded")
    return Split(
        method=development_split.method,
        split_labels=labels,
        unit_ids=units.unit_ids,
        unit_count=unit_count,
        has_replicates=units.has_replicates,
        is_randomized=development_split.is_randomized,
        description="; ".join(clauses) + ".",
        labels_before_exclusion=labels_before_exclusion,
    )
