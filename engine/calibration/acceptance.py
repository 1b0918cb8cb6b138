"""Acceptance of an analytical run by the accuracy of its standards and QCs, following ICH M10."""

from dataclasses import dataclass

import numpy as np

from engine.arrays import BoolArray, FloatArray, IntArray
from engine.calibration.grouped_statistics import GroupedStatistics, compute_grouped_statistics, factorize_keys
from engine.calibration.samples import SampleResults, SampleTable
from engine.calibration.settings import AcceptanceCriteria
from engine.data.sample_types import QC, STANDARD

ROUNDOFF_TOLERANCE = 1e-9
"""Margin that lets a value exactly at its limit pass despite round-off error."""
PASS_FRACTION_TOLERANCE = 5e-4
"""Margin for a required fraction that was entered as a rounded percentage, such as 66.7% for two thirds."""
MIN_STANDARD_PASS_FRACTION_PER_LEVEL = 0.5


@dataclass(frozen=True, eq=False)
class LevelAcceptance:
    """Acceptance of each nominal level: the standard levels in ascending order, followed by the QC levels.

    Each array has shape (level_count,).
    """

    sample_type: IntArray
    nominal: FloatArray
    tolerance: FloatArray
    row_count: IntArray
    pass_count: IntArray
    accuracy: GroupedStatistics
    """Statistics of the accuracy of the rows that are not excluded."""
    cv_limit: FloatArray
    is_accepted: BoolArray

    @property
    def exceeds_cv_limit(self) -> BoolArray:
        """Mask of the levels whose coefficient of variation is above `cv_limit`."""
        return self.accuracy.cv > self.cv_limit + ROUNDOFF_TOLERANCE


@dataclass(frozen=True)
class PassCount:
    """The number of rows or levels that passed, with the number that the criteria require."""

    pass_count: int
    total_count: int
    required_count: int

    @property
    def is_sufficient(self) -> bool:
        """Whether `pass_count` reaches `required_count`."""
        return self.pass_count >= self.required_count


@dataclass(frozen=True, eq=False)
class RunAcceptance:
    """The result of checking a run against `criteria`: by row, by level and in total."""

    criteria: AcceptanceCriteria
    tolerance: FloatArray
    """Relative tolerance of each row of the sample table. NaN for a row without a positive nominal value."""
    failure_mask: BoolArray
    """True for each row that has a tolerance and either exceeds it or has no back-calculated x."""
    levels: LevelAcceptance
    standards: PassCount
    standard_levels: PassCount
    qcs: PassCount
    qc_levels: PassCount

    @property
    def is_accepted(self) -> bool:
        """Whether enough standards, QCs and levels of each have passed."""
        return all(count.is_sufficient for count in (self.standards, self.standard_levels, self.qcs, self.qc_levels))


def evaluate_run_acceptance(samples: SampleResults, criteria: AcceptanceCriteria) -> RunAcceptance:
    """Check the standards and QCs in `samples` against `criteria`.

    An excluded row counts as not passing, so that exclusions cannot make a failed run acceptable.
    """
    tolerances = _assign_tolerances(samples.sample_table, criteria)
    is_accurate = np.abs(samples.accuracy - 1) <= tolerances + ROUNDOFF_TOLERANCE
    levels = _evaluate_levels(samples, criteria, tolerances, is_accurate & ~samples.sample_table.is_excluded)
    is_standard, is_qc = levels.sample_type == STANDARD, levels.sample_type == QC
    return RunAcceptance(
        criteria=criteria,
        tolerance=tolerances,
        failure_mask=~is_accurate & ~np.isnan(tolerances),
        levels=levels,
        standards=_count_passing_rows(levels, is_standard, criteria.min_standard_pass_fraction),
        standard_levels=_count_passing_levels(levels, is_standard, criteria.min_passing_level_count),
        qcs=_count_passing_rows(levels, is_qc, criteria.min_qc_pass_fraction),
        qc_levels=_count_passing_levels(levels, is_qc, required_count=int(is_qc.sum())),
    )


def _assign_tolerances(sample_table: SampleTable, criteria: AcceptanceCriteria) -> FloatArray:
    """Return the relative tolerance of each row, or NaN for a row without a positive nominal value.

    The LLOQ and ULOQ tolerances stay at the lowest and highest level even if the standards there are excluded.
    """
    has_nominal = sample_table.nominal > 0
    standard_x = sample_table.nominal[has_nominal & (sample_table.sample_type == STANDARD)]
    is_lloq = sample_table.expected_x == standard_x.min(initial=np.inf)
    is_uloq = sample_table.expected_x == standard_x.max(initial=-np.inf)
    tolerances = np.select([is_lloq, is_uloq], [criteria.lloq_tolerance, criteria.uloq_tolerance], criteria.tolerance)
    return np.where(has_nominal, tolerances, np.nan)


def _evaluate_levels(
    samples: SampleResults, criteria: AcceptanceCriteria, tolerances: FloatArray, is_passing: BoolArray
) -> LevelAcceptance:
    """Group the rows that have a tolerance by sample type and nominal value, and evaluate each group."""
    sample_table = samples.sample_table
    row_indices = np.flatnonzero(~np.isnan(tolerances))
    sample_types, nominal_x = sample_table.sample_type[row_indices], sample_table.nominal[row_indices]
    level_indices, first_indices = factorize_keys(sample_types, nominal_x)
    level_types, level_tolerances = sample_types[first_indices], tolerances[row_indices[first_indices]]
    row_counts = np.bincount(level_indices)
    pass_counts = np.bincount(level_indices[is_passing[row_indices]], minlength=len(first_indices))
    min_pass_fractions = np.where(
        level_types == QC, criteria.min_qc_pass_fraction_per_level, MIN_STANDARD_PASS_FRACTION_PER_LEVEL
    )
    accuracies = np.where(sample_table.is_excluded, np.nan, samples.accuracy)[row_indices]
    return LevelAcceptance(
        sample_type=level_types,
        nominal=nominal_x[first_indices],
        tolerance=level_tolerances,
        row_count=row_counts,
        pass_count=pass_counts,
        accuracy=compute_grouped_statistics(level_indices, accuracies),
        cv_limit=criteria.max_cv + level_tolerances - criteria.tolerance,
        is_accepted=pass_counts >= row_counts * min_pass_fractions - ROUNDOFF_TOLERANCE,
    )


def _count_passing_rows(levels: LevelAcceptance, level_mask: BoolArray, min_pass_fraction: float) -> PassCount:
    total_count = int(levels.row_count[level_mask].sum())
    required_count = int(np.ceil((min_pass_fraction - PASS_FRACTION_TOLERANCE) * total_count))
    return PassCount(int(levels.pass_count[level_mask].sum()), total_count, required_count)


def _count_passing_levels(levels: LevelAcceptance, level_mask: BoolArray, required_count: int) -> PassCount:
    return PassCount(int(levels.is_accepted[level_mask].sum()), int(level_mask.sum()), required_count)
