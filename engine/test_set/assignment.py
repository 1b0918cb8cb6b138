"""Selection of the rows of a table that are withheld as the test set.

A random test set is drawn only once. Rows then keep their assignment when x, y, a filter or the file changes, because
an exposed row can no longer serve as a test row.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from engine.arrays import BoolArray, IntArray, select_rows
from engine.data.column_settings import find_column
from engine.data.dataset import Dataset
from engine.data.hashes import compute_array_checksum, compute_digest
from engine.data.observations import Observations, assign_design_points
from engine.splits.splitters import (
    DEFAULT_TEST_FRACTION,
    MIN_UNITS_FOR_TEST_SET,
    TEST,
    TEST_RNG_STREAM,
    SplitSettings,
    compute_subset_size,
    parse_role_column,
)
from engine.splits.units import (
    SplitUnits,
    UnitRanking,
    compute_sort_keys,
    draw_shuffled_labels,
    rank_units_by_appearance,
    rank_units_by_value,
)
from engine.test_set.exposure import EXPOSED, IN_TEST_SET, UNASSIGNED

type ExposureLookup = Callable[[str | None], IntArray]
"""Maps a split key to the logged exposure of each table row. None gives the highest exposure under any split key."""


@dataclass(frozen=True, eq=False)
class TestSelection:
    """The test rows of a table, with the key under which they are logged."""

    split_key: str
    """Digest of the settings that determine the test rows."""
    test_mask: BoolArray
    """True for each test row, shape (table_row_count,)."""


def compute_split_key(dataset: Dataset, settings: SplitSettings, units: SplitUnits) -> str:
    """Compute a digest of those `settings` that determine which rows of `dataset` are test rows."""
    test_fraction = settings.resolve_test_fraction(dataset, units)
    replicate_columns = dataset.column_settings.x if units.has_replicates else ()
    unit_columns = (settings.group_column,) if settings.group_column else replicate_columns
    if settings.has_predefined_roles:
        return compute_digest("roles", settings.role_column)
    if settings.scheme == "ordered":
        return compute_digest("ordered", settings.order_column, test_fraction, unit_columns)
    return _compute_random_split_key(settings.seed, test_fraction, unit_columns)


def select_test_rows(
    dataset: Dataset, settings: SplitSettings, units: SplitUnits, get_exposures: ExposureLookup
) -> TestSelection:
    """Select the test rows of `dataset`: by the role column, as the last `units` in order, or at random."""
    test_fraction, row_count = settings.resolve_test_fraction(dataset, units), len(dataset.observations)
    if settings.has_predefined_roles:
        test_mask = parse_role_column(dataset, settings.role_column) == TEST
    elif not test_fraction:
        test_mask = np.zeros(row_count, bool)
    elif settings.scheme == "ordered":
        ranking = rank_units_by_appearance(dataset, settings.order_column, units, np.ones(row_count, bool))
        first_test_rank = ranking.unit_count - compute_subset_size(test_fraction, ranking.unit_count)
        test_mask = ranking.broadcast_to_rows(np.arange(ranking.unit_count)) >= first_test_rank
    else:
        return _select_random_test_rows(dataset, settings, units, get_exposures)
    return TestSelection(compute_split_key(dataset, settings, units), _expand_to_table(dataset, test_mask))


def restore_test_rows(
    dataset: Dataset, settings: SplitSettings, units: SplitUnits, get_exposures: ExposureLookup, split_labels: IntArray
) -> TestSelection:
    """Restore the test rows of a saved split, whose `split_labels` have one element per observation.

    If that split has a test set, the logged test rows that are not among the observations stay in it.
    """
    split_key = compute_split_key(dataset, settings, units)
    saved_test_mask = split_labels == TEST
    is_unlabeled = ~_expand_to_table(dataset, np.ones(len(split_labels), bool))
    logged_test_mask = is_unlabeled & (get_exposures(split_key) == IN_TEST_SET) & saved_test_mask.any()
    return TestSelection(split_key, _expand_to_table(dataset, saved_test_mask) | logged_test_mask)


def select_provisional_test_rows(row_count: int, get_exposures: ExposureLookup) -> TestSelection:
    """Select test rows for a table of `row_count` rows that cannot be analyzed yet.

    These are the logged test rows, and `DEFAULT_TEST_FRACTION` of the unassigned rows if there are enough of those.
    """
    exposures = get_exposures(None)
    is_unassigned, test_mask = exposures == UNASSIGNED, np.asarray(exposures == IN_TEST_SET)
    if (unassigned_count := int(np.count_nonzero(is_unassigned))) >= MIN_UNITS_FOR_TEST_SET:
        test_unit_count = compute_subset_size(DEFAULT_TEST_FRACTION, unassigned_count)
        test_mask[is_unassigned] = _draw_test_mask(UnitRanking(unassigned_count, None), test_unit_count, seed=0)
    return TestSelection(_compute_random_split_key(seed=0, test_fraction=DEFAULT_TEST_FRACTION), test_mask)


def _compute_random_split_key(seed: int, test_fraction: float, unit_columns: tuple[str, ...] = ()) -> str:
    return compute_digest("random", seed, test_fraction, unit_columns)


def _select_random_test_rows(
    dataset: Dataset, settings: SplitSettings, units: SplitUnits, get_exposures: ExposureLookup
) -> TestSelection:
    """Extend the logged random assignment, or draw a new one if it leaves no test or no development observations."""
    split_key = compute_split_key(dataset, settings, units)
    table_test_mask = _extend_logged_assignment(dataset, settings, units, split_key, get_exposures)
    test_mask = select_rows(table_test_mask, dataset.table_row_indices)
    if 0 < np.count_nonzero(test_mask) < len(test_mask):
        return TestSelection(split_key, table_test_mask)

    ranking = rank_units_by_value(dataset.observations, units.unit_ids, np.ones(len(test_mask), bool))
    test_unit_count = compute_subset_size(settings.resolve_test_fraction(dataset, units), ranking.unit_count)
    test_mask = _draw_test_mask(ranking, test_unit_count, settings.seed)
    # A key that is specific to these rows keeps the new assignment separate from the logged one.
    subset_key = compute_digest(split_key, compute_array_checksum(dataset.row_keys), dataset.column_settings.x)
    return TestSelection(subset_key, _expand_to_table(dataset, test_mask))


def _extend_logged_assignment(
    dataset: Dataset, settings: SplitSettings, units: SplitUnits, split_key: str, get_exposures: ExposureLookup
) -> BoolArray:
    """Return the test mask of the table rows, drawing only those that have no exposure under `split_key` yet.

    A new row takes the highest exposure in its unit, if that unit has been assigned.
    """
    is_eligible, sort_values, unit_ids = _find_eligible_rows(dataset, settings, units)
    exposures = get_exposures(split_key)
    if is_first_draw := not exposures.any():
        is_unassigned = is_eligible
    else:
        fallback_exposures = np.where(get_exposures(None) == EXPOSED, EXPOSED, UNASSIGNED)
        exposures = np.where(exposures == UNASSIGNED, fallback_exposures, exposures)
        if unit_ids is not None:
            unit_exposures = np.full(int(unit_ids.max()) + 1, UNASSIGNED)
            np.maximum.at(unit_exposures, unit_ids[is_eligible], exposures[is_eligible])
            exposures = np.where(is_eligible, unit_exposures[unit_ids], exposures)
        is_unassigned = is_eligible & (exposures == UNASSIGNED)
    test_mask = np.asarray(exposures == IN_TEST_SET)
    if is_unassigned.any():
        ranking = rank_units_by_value(sort_values, unit_ids, is_unassigned)
        fraction, unit_count = settings.resolve_test_fraction(dataset, units), ranking.unit_count
        test_unit_count = compute_subset_size(fraction, unit_count) if is_first_draw else round(fraction * unit_count)
        test_mask[is_unassigned] = _draw_test_mask(ranking, test_unit_count, settings.seed)
    return test_mask


def _find_eligible_rows(
    dataset: Dataset, settings: SplitSettings, units: SplitUnits
) -> tuple[BoolArray, Observations, IntArray | None]:
    """Find the table rows that take part in a random draw.

    A row that lacks only its response takes part, so that a missing y does not change the assignment of other rows.

    Returns:
        For each table row: whether it is eligible, the x and y by which it is ranked, and its unit ID. The unit IDs
        are None if each row is its own unit.
    """
    is_observation = _expand_to_table(dataset, np.ones(len(dataset.observations), bool))
    if dataset.table_row_indices is None:
        return is_observation, dataset.observations, units.unit_ids
    table, y = dataset.table, dataset.response_column.values
    x = np.array([compute_sort_keys(find_column(table, name)) for name in dataset.column_settings.x])
    unit_keys = compute_sort_keys(find_column(table, settings.group_column))[None] if settings.group_column else x
    can_be_ranked = np.isfinite(x).all(axis=0) & np.isfinite(unit_keys).all(axis=0)
    lacks_only_response = dataset.eligible_row_mask & can_be_ranked & ~np.isfinite(y)
    unit_ids = None if units.unit_ids is None else assign_design_points(np.nan_to_num(unit_keys))
    return is_observation | lacks_only_response, Observations(x, y), unit_ids


def _draw_test_mask(ranking: UnitRanking, test_unit_count: int, seed: int) -> BoolArray:
    """Draw `test_unit_count` of the units in `ranking` at random, and return the mask of their rows."""
    rng = np.random.default_rng([seed, TEST_RNG_STREAM])
    unit_labels = draw_shuffled_labels(rng, [ranking.unit_count - test_unit_count, test_unit_count])
    return np.asarray(ranking.broadcast_to_rows(unit_labels) == 1)


def _expand_to_table(dataset: Dataset, observation_mask: BoolArray) -> BoolArray:
    """Convert a mask of the observations of `dataset` to a mask of its table rows, False for all other rows."""
    if dataset.table_row_indices is None:
        return observation_mask
    table_mask = np.zeros(dataset.table.row_count, bool)
    table_mask[dataset.table_row_indices] = observation_mask
    return table_mask
