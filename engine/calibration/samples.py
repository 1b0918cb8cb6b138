"""Quantification of the samples of an analytical run: back-calculation of each row, and means of replicates."""

from dataclasses import dataclass, fields, replace

import numpy as np
from numpy.typing import NDArray

from engine import limits
from engine.arrays import BoolArray, FloatArray, IntArray
from engine.calibration.curve import CalibrationCurve
from engine.calibration.grouped_statistics import GroupedStatistics, compute_grouped_statistics, factorize_keys
from engine.calibration.inverse_prediction import select_nearest_roots
from engine.data.cell_text import find_distinct_cells
from engine.data.column_settings import find_column
from engine.data.dataset import Dataset
from engine.data.sample_columns import parse_dilution_factors
from engine.data.sample_types import QC, STANDARD, UNKNOWN
from engine.data.table import Column
from engine.inference.settings import InferenceSettings
from engine.progress import Job

type StringArray = NDArray[np.object_]


@dataclass(frozen=True, eq=False)
class SampleTable:
    """The input values of the rows of an analytical run. Each array has shape (row_count,)."""

    row_indices: IntArray
    """Indices into the table of the dataset."""
    sample_type: IntArray
    name_indices: IntArray
    """Indices into `unique_names`."""
    unique_names: tuple[str, ...]
    nominal: FloatArray
    """Nominal x of a standard or a QC, and NaN for other sample types."""
    reading: FloatArray
    sigma: FloatArray
    """Standard deviation of the reading, from the σ column. NaN if missing, and for a standard, whose σ is modeled."""
    dilution: FloatArray
    is_excluded: BoolArray

    @property
    def has_non_standard_samples(self) -> bool:
        """Whether any row has a sample type other than `STANDARD`."""
        return bool((self.sample_type != STANDARD).any())

    @property
    def row_names(self) -> StringArray:
        """The sample name of each row."""
        row_names: StringArray = np.array(self.unique_names, object)[self.name_indices]
        return row_names

    @property
    def expected_x(self) -> FloatArray:
        """The nominal x of the measured solution. For a QC, unlike a standard, `nominal` is the undiluted value."""
        return np.where(self.sample_type == STANDARD, self.nominal, self.nominal / self.dilution)


@dataclass(frozen=True, eq=False)
class BackCalculation:
    """One root for each reading, with its interval, or NaN if there is none. Each array has shape (reading_count,)."""

    x: FloatArray
    lower: FloatArray
    upper: FloatArray
    root_count: IntArray
    """Number of roots from which `x` was selected."""
    is_extrapolated: BoolArray


@dataclass(frozen=True, eq=False)
class SampleResults:
    """The rows of an analytical run with their back-calculated x."""

    sample_table: SampleTable
    back_calculation: BackCalculation

    @property
    def dilution_corrected_x(self) -> FloatArray:
        """The x of each sample before dilution."""
        return self.back_calculation.x * self.sample_table.dilution

    @property
    def accuracy(self) -> FloatArray:
        """The ratio of back-calculated to expected x for each row. NaN unless the expected x is positive."""
        expected_x = self.sample_table.expected_x
        return self.back_calculation.x / np.where(expected_x > 0, expected_x, np.nan)


@dataclass(frozen=True, eq=False)
class ReplicateResults:
    """Results for each group of unknowns that share a name and a dilution, in order of first appearance.

    Each array has shape (group_count,).
    """

    first_row_indices: IntArray
    """Index in the sample table of the first row of each group."""
    row_count: IntArray
    """Number of rows, including those that are excluded or have no back-calculated x."""
    x_statistics: GroupedStatistics
    lower: FloatArray
    """Lower bound of the interval of the mean x."""
    upper: FloatArray
    """Upper bound of the interval of the mean x."""


def get_sample_types(dataset: Dataset) -> IntArray:
    """Return the sample type of each row of `dataset.table`.

    Without a sample type column, a row with a finite x is a standard and any other row is an unknown.
    """
    if dataset.sample_types:
        return dataset.sample_types.row_type_codes
    return np.where(np.isfinite(find_column(dataset.table, dataset.column_settings.x[0]).values), STANDARD, UNKNOWN)


def build_sample_table(
    dataset: Dataset,
    row_indices: IntArray,
    nominal_column_name: str,
    name_column: Column | None,
    dilution_column: Column | None,
) -> SampleTable:
    """Collect the rows `row_indices` of `dataset.table`. By default, names are empty and dilution factors are 1."""
    table = dataset.table
    sample_types = get_sample_types(dataset)[row_indices]
    unique_names, name_indices = (
        find_distinct_cells(name_column) if name_column else (("",), np.zeros(table.row_count, np.intp))
    )
    x = find_column(table, nominal_column_name).values[row_indices]
    y = dataset.response_column.values[row_indices]
    sigmas = np.full(len(row_indices), np.nan)
    if dataset.column_settings.weighting == "sigma":
        sigmas = find_column(table, str(dataset.column_settings.y_sigma)).values[row_indices]
        sigmas = np.where((sample_types != STANDARD) & (sigmas > 0) & (sigmas < limits.MAX_MAGNITUDE), sigmas, np.nan)
    return SampleTable(
        row_indices=row_indices,
        sample_type=sample_types,
        name_indices=name_indices[row_indices],
        unique_names=unique_names,
        nominal=np.where(np.isin(sample_types, (STANDARD, QC)) & np.isfinite(x), x, np.nan),
        reading=np.where(np.isfinite(y), y, np.nan),
        sigma=sigmas,
        dilution=parse_dilution_factors(dilution_column)[row_indices] if dilution_column else np.ones(len(row_indices)),
        is_excluded=np.isin(table.row_keys[row_indices], [exclusion.row_key for exclusion in dataset.exclusions]),
    )


def back_calculate_readings(
    calibration: CalibrationCurve, readings: FloatArray, expected_x: FloatArray, inference: InferenceSettings
) -> Job[BackCalculation]:
    """Find one x for each reading: the root nearest to its `expected_x` or, where that is NaN, to the main branch."""
    roots = yield from calibration.invert(readings, inference)
    # A reading without a root has the index −1, which selects the appended fill value.
    root_indices = select_nearest_roots(calibration.inversion_grid, roots, expected_x)
    return BackCalculation(
        x=np.append(roots.x, np.nan)[root_indices],
        lower=np.append(roots.lower, np.nan)[root_indices],
        upper=np.append(roots.upper, np.nan)[root_indices],
        root_count=np.bincount(roots.reading_indices, minlength=len(readings)),
        is_extrapolated=np.append(roots.is_extrapolated, False)[root_indices],
    )


def quantify_samples(
    calibration: CalibrationCurve, sample_table: SampleTable, inference: InferenceSettings
) -> Job[SampleResults]:
    """Back-calculate each row of `sample_table` as a single reading, regardless of `inference.reading_count`."""
    reading_counts = np.ones(len(sample_table.row_indices), np.intp)
    back_calculation = yield from _back_calculate_means(
        calibration, sample_table.reading, sample_table.expected_x, inference, reading_counts, sample_table.sigma
    )
    return SampleResults(sample_table, back_calculation)


def average_replicates(
    calibration: CalibrationCurve, samples: SampleResults, inference: InferenceSettings
) -> Job[ReplicateResults]:
    """Average the back-calculated x of the unknowns that share a name and a dilution.

    Averaging reduces the noise of the readings but not the error of the curve, which they all share. The interval is
    therefore that of an inverse prediction from a mean of readings, and does not use the scatter of the replicates.
    """
    sample_table = samples.sample_table
    has_name = np.array([bool(name) for name in sample_table.unique_names])[sample_table.name_indices]
    row_indices = np.flatnonzero((sample_table.sample_type == UNKNOWN) & has_name & ~np.isnan(sample_table.dilution))
    group_indices, first_indices = factorize_keys(
        sample_table.name_indices[row_indices], sample_table.dilution[row_indices]
    )
    # Renumber the groups in order of first appearance.
    first_indices, group_indices = np.unique(first_indices[group_indices], return_inverse=True)

    x = np.where(sample_table.is_excluded, np.nan, samples.back_calculation.x)[row_indices]
    x_statistics = compute_grouped_statistics(group_indices, x)
    variances = np.where(np.isnan(x), np.nan, sample_table.sigma[row_indices] ** 2)
    rms_sigmas = np.sqrt(compute_grouped_statistics(group_indices, variances).mean)
    readings = calibration.inversion_grid.predict(x_statistics.mean)
    means = yield from _back_calculate_means(
        calibration, readings, x_statistics.mean, inference, x_statistics.count.clip(min=1), rms_sigmas
    )
    return ReplicateResults(
        row_indices[first_indices], np.bincount(group_indices), x_statistics, means.lower, means.upper
    )


def _back_calculate_means(
    calibration: CalibrationCurve,
    mean_readings: FloatArray,
    expected_x: FloatArray,
    inference: InferenceSettings,
    reading_counts: IntArray,
    sigmas: FloatArray,
) -> Job[BackCalculation]:
    """Back-calculate `mean_readings`, each the mean of `reading_counts` readings with standard deviation `sigmas`.

    All arrays have the same shape. Where `sigmas` is NaN, `inference.reading_sigma` applies.
    """
    # Readings that share a prediction band are inverted together. Rounding σ keeps the number of bands small.
    sigmas = _round_sigmas(sigmas)
    band_indices, first_indices = factorize_keys(reading_counts, sigmas)
    x, lower, upper = np.full((3, len(mean_readings)), np.nan)
    result = BackCalculation(
        x, lower, upper, root_count=np.zeros(len(x), np.intp), is_extrapolated=np.zeros(len(x), bool)
    )
    for band_index, first_index in enumerate(first_indices):
        band_mask = band_indices == band_index
        band_inference = replace(
            inference,
            reading_count=int(reading_counts[first_index]),
            reading_sigma=float(sigmas[first_index]) or inference.reading_sigma,
        )
        band_result = yield from back_calculate_readings(
            calibration, mean_readings[band_mask], expected_x[band_mask], band_inference
        )
        for field in fields(BackCalculation):
            getattr(result, field.name)[band_mask] = getattr(band_result, field.name)
    return result


def _round_sigmas(sigmas: FloatArray) -> FloatArray:
    """Round the positive `sigmas` to three significant digits, and replace all others, including NaN, by 0."""
    positive_sigmas = np.where(sigmas > 0, sigmas, 1.0)
    resolutions = 10 ** np.floor(np.log10(positive_sigmas) - 2)
    return np.where(sigmas > 0, np.round(positive_sigmas / resolutions) * resolutions, 0)
