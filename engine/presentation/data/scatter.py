"""Scatter layers of the observations, and the slice through the predictors along which they are plotted."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from engine import pipeline
from engine.arrays import BoolArray, FloatArray, IntArray, split_into_slices
from engine.data.dataset import Dataset
from engine.data.observations import Observations
from engine.data.predictors import Predictor
from engine.graph.node import node
from engine.models.base import FittedModel
from engine.pipeline.context import Context
from engine.plotting.chart import (
    Axis,
    Heatmap,
    Layer,
    Points,
    ValueRange,
    build_log_axis,
    compute_limits,
    has_wide_dynamic_range,
    refine_grid_for_log_axis,
)
from engine.plotting.styles import GroupRole, SeriesRole
from engine.splits.splitters import EXCLUDED, TEST, TRAIN, VALIDATION

MAX_POINT_COUNT = 10_000
"""More rows than this are drawn as a density heatmap."""
MAX_VISIBLE_TEST_ROW_COUNT = 200
X_BIN_COUNT, Y_BIN_COUNT = 300, 150
"""The resolution of a density heatmap."""
DENSITY_CHUNK_SIZE = 2**18
"""The number of rows that are binned at a time, which bounds the size of temporary arrays."""
MAX_CATEGORY_COUNT = 12
"""A categorical predictor with more levels than this is not drawn as one series per level."""
CURVE_POINT_COUNT = 301
LOG_X_FAMILY_KEYS = ("4pl", "5pl", "steinhart-hart")


@dataclass(frozen=True, eq=False)
class ScatterGroup:
    """The rows that form one series of a scatter plot."""

    role: SeriesRole
    label: str
    row_mask: BoolArray


def _iterate_chunks(values: FloatArray, row_mask: BoolArray | None) -> Iterator[FloatArray]:
    """Iterate over the `values` that `row_mask` selects, in chunks of at most `DENSITY_CHUNK_SIZE`."""
    chunks = split_into_slices(len(values), DENSITY_CHUNK_SIZE)
    return (values[chunk] if row_mask is None else values[chunk][row_mask[chunk]] for chunk in chunks)


def _compute_range(values: FloatArray, row_mask: BoolArray | None) -> ValueRange:
    extrema = (np.array([chunk.min(), chunk.max()]) for chunk in _iterate_chunks(values, row_mask) if len(chunk))
    return compute_limits(*extrema, margin=0)


def _assign_bins(values: FloatArray, limits: ValueRange, bin_count: int) -> IntArray:
    return ((values - limits[0]) * (bin_count / (limits[1] - limits[0]))).clip(0, bin_count - 1).astype(np.intp)


def build_density_heatmap(x: FloatArray, y: FloatArray, row_mask: BoolArray | None = None) -> Heatmap:
    """Return a two-dimensional histogram of the points that `row_mask` selects, or of all points if it is None."""
    x_range, y_range = _compute_range(x, row_mask), _compute_range(y, row_mask)
    counts = np.zeros((Y_BIN_COUNT, X_BIN_COUNT))
    for x_chunk, y_chunk in zip(_iterate_chunks(x, row_mask), _iterate_chunks(y, row_mask), strict=True):
        bins = _assign_bins(y_chunk, y_range, Y_BIN_COUNT) * X_BIN_COUNT + _assign_bins(x_chunk, x_range, X_BIN_COUNT)
        counts += np.bincount(bins, minlength=counts.size).reshape(counts.shape)
    # The minimum opacity keeps a bin with one row visible beside a dense bin.
    opacity = np.where(counts > 0, 0.22 + 0.68 * np.sqrt(counts / counts.max()), 0)
    return Heatmap(counts, opacity, x_range, y_range, "train", f"{counts.sum():,.0f} rows, by density")


def _build_scaled_heatmap(x: FloatArray, y: FloatArray, row_mask: BoolArray, is_log_x: bool, is_log_y: bool) -> Heatmap:
    """Return a density heatmap whose bins are equally wide on the scale of each axis."""
    if is_log_x:
        row_mask, x = row_mask & (x > 0), np.log10(np.where(x > 0, x, 1.0))
    heatmap = build_density_heatmap(x, np.log10(y) if is_log_y else y, row_mask)
    return replace(
        heatmap,
        x=(10 ** heatmap.x[0], 10 ** heatmap.x[1]) if is_log_x else heatmap.x,
        y=(10 ** heatmap.y[0], 10 ** heatmap.y[1]) if is_log_y else heatmap.y,
    )


def build_scatter_layers(
    x: FloatArray,
    y: FloatArray,
    groups: Sequence[ScatterGroup],
    row_keys: IntArray | None = None,
    is_log_by_axis: tuple[bool, bool] = (False, False),
) -> list[Layer]:
    """Return a layer of points for each of `groups`, or a density heatmap if they exceed `MAX_POINT_COUNT` rows.

    Excluded rows, which have the role "flag", are always points, so that they can be clicked.

    Args:
        x: The horizontal positions, shape (row_count,).
        y: The vertical positions, shape (row_count,).
        groups: The series to draw. A row that is in none of them has no effect on the layers.
        row_keys: The key of each row, or None if the points cannot be clicked.
        is_log_by_axis: Whether the x axis and the y axis are logarithmic.
    """
    layers: list[Layer] = []
    included_masks = [group.row_mask for group in groups if group.role != "flag"]
    if sum(np.count_nonzero(mask) for mask in included_masks) > MAX_POINT_COUNT:
        layers.append(_build_scaled_heatmap(x, y, np.logical_or.reduce(included_masks), *is_log_by_axis))
        groups = [group for group in groups if group.role == "flag"]
    for group in groups:
        indices = np.flatnonzero(group.row_mask)
        group_keys = None if row_keys is None else row_keys[indices]
        layers.append(Points(x[indices], y[indices], group.role, group.label, row_keys=group_keys))
    return layers


def compute_scatter_limits(layers: Sequence[Layer], *extra_y: FloatArray) -> tuple[ValueRange, ValueRange]:
    """Return the x and y limits that contain the points and heatmaps among `layers`, and the values `extra_y`."""
    scatter_layers = [layer for layer in layers if isinstance(layer, Points | Heatmap)]
    return (
        compute_limits(*(np.array(layer.x) for layer in scatter_layers), margin=0.03),
        compute_limits(*(np.array(layer.y) for layer in scatter_layers), *extra_y),
    )


def _build_test_group(context: Context) -> ScatterGroup:
    """Return the test rows, or the first `MAX_VISIBLE_TEST_ROW_COUNT` of a simulation's.

    A simulation's thousands of test rows would obscure the fit. Their order is random, so the first are a sample.
    """
    row_mask = pipeline.get_split(context).split_labels == TEST
    row_count = np.count_nonzero(row_mask)
    if not pipeline.get_simulation(context) or row_count <= MAX_VISIBLE_TEST_ROW_COUNT:
        return ScatterGroup("test", "Test", row_mask)
    row_mask[np.flatnonzero(row_mask)[MAX_VISIBLE_TEST_ROW_COUNT:]] = False
    return ScatterGroup("test", f"Test ({MAX_VISIBLE_TEST_ROW_COUNT} of {row_count:,})", row_mask)


def get_visible_split_groups(context: Context) -> list[ScatterGroup]:
    """Return the test, validation and training rows, in drawing order. A sealed test set is omitted."""
    split = pipeline.get_split(context)
    has_held_out_rows = pipeline.has_test_set(context) or split.method == "holdout"
    all_rows_label = "Standards" if pipeline.get_dataset(context).sample_types else "Data"
    return [
        *([] if pipeline.is_sealed(context) else [_build_test_group(context)]),
        ScatterGroup("validation", "Validation", split.split_labels == VALIDATION),
        ScatterGroup("train", "Training" if has_held_out_rows else all_rows_label, split.split_labels >= TRAIN),
    ]


def get_excluded_scatter_group(context: Context) -> ScatterGroup:
    """Return the rows that the user excluded, except those of a sealed test set."""
    split = pipeline.get_split(context)
    is_visible = split.labels_before_exclusion != TEST if pipeline.is_sealed(context) else True
    return ScatterGroup("flag", "Excluded", (split.split_labels == EXCLUDED) & is_visible)


@dataclass(frozen=True, eq=False)
class PredictorSlice:
    """A line through predictor space, along which `predictor` varies and the others are fixed at typical values.

    A position on the line is a value of `predictor`, or a level index if it is categorical.
    """

    dataset: Dataset
    predictor: Predictor
    observations: Observations
    """The rows from which the range and the typical values are computed."""
    is_log: bool = False
    fixed_category: tuple[Predictor, int] | None = None
    """A categorical predictor, and the index of the level at which it is fixed instead of its mode."""

    @property
    def has_single_predictor(self) -> bool:
        """Whether the dataset has no predictor besides `predictor`."""
        return len(self.dataset.predictors) == 1

    @cached_property
    def observed_range(self) -> ValueRange:
        """The lowest and the highest position of `observations`."""
        return compute_limits(self.to_axis_positions(self.observations.x), margin=0)

    @cached_property
    def typical_values(self) -> FloatArray:
        """The lower median of each numeric predictor and the mode of each categorical one, shape (feature_count,)."""
        x = self.observations.subsample(10_000).x
        values = np.sort(x)[:, (x.shape[1] - 1) // 2]
        for predictor in (predictor for predictor in self.dataset.predictors if predictor.levels):
            features = _get_feature_slice(predictor)
            frequencies = x[features].mean(axis=1)
            level_index = int(np.append(1 - frequencies.sum(), frequencies).argmax())
            if self.fixed_category and self.fixed_category[0] == predictor:
                level_index = self.fixed_category[1]
            values[features] = predictor.encode_indicators(np.array([float(level_index)]))[:, 0]
        return values

    @property
    def fixed_predictors_text(self) -> str:
        """The values of the first five other predictors, such as "at pH = 7", or "" if there are none."""
        assignments = [
            f"{predictor.name} = {predictor.format_value(self.typical_values, 4)}"
            for predictor in self.dataset.predictors
            if predictor != self.predictor
        ]
        return f"at {', '.join(assignments[:5])}{', …' if len(assignments) > 5 else ''}" if assignments else ""

    def split_by_category(self) -> list[tuple[GroupRole, BoolArray, PredictorSlice]]:
        """Return the role, the dataset's row mask and the slice for each level of another, categorical predictor.

        The first one with at most `MAX_CATEGORY_COUNT` levels is used. The list is empty if there is none.
        """
        for predictor in self.dataset.predictors:
            if 0 < len(predictor.levels) <= MAX_CATEGORY_COUNT and predictor != self.predictor:
                level_indices = replace(self, predictor=predictor).to_axis_positions(self.dataset.observations.x)
                return [
                    (GroupRole(index, level), level_indices == index, replace(self, fixed_category=(predictor, index)))
                    for index, level in enumerate(predictor.levels)
                ]
        return []

    def to_axis_positions(self, x: FloatArray) -> FloatArray:
        """Convert features `x` of shape (feature_count, row_count) to positions of shape (row_count,)."""
        features, level_count = x[_get_feature_slice(self.predictor)], len(self.predictor.levels)
        return np.arange(1.0, level_count) @ features if level_count else features[0]

    def to_predictor_values(self, positions: FloatArray) -> FloatArray:
        """Convert `positions` of shape (point_count,) to features of shape (feature_count, point_count)."""
        x = np.repeat(self.typical_values[:, None], len(positions), axis=1)
        features = self.predictor.encode_indicators(positions.round()) if self.predictor.levels else positions
        x[_get_feature_slice(self.predictor)] = features
        return x

    def build_grid(self, margin: float = 0.0, point_count: int = CURVE_POINT_COUNT) -> FloatArray:
        """Return positions at which to evaluate a curve: the observed range, plus `margin` times it on each side."""
        if self.predictor.levels:
            return np.arange(float(len(self.predictor.levels)))
        lower, upper = self.observed_range
        if self.is_log and lower > 0:
            padding_factor = (upper / lower) ** margin
            return np.geomspace(lower / padding_factor, upper * padding_factor, point_count)
        padding = margin * (upper - lower)
        if self.predictor.time_encoding:
            return np.linspace(lower - padding, upper + padding, point_count)
        # A positive quantity, such as a concentration or an age, is not extrapolated below zero.
        start = max(lower - padding, 0.0) if lower > 0 or self.is_log else lower - padding
        observed_positions = self.to_axis_positions(self.observations.subsample(2000).x)
        return refine_grid_for_log_axis(np.linspace(start, upper + padding, point_count), observed_positions)

    def build_extended_grid(self, margin: float, limit: float | None) -> FloatArray:
        """Return `build_grid(margin)`, extended to the position `limit` if that is outside it and valid on the axis."""
        grid = self.build_grid(margin)
        if limit is None or grid[0] <= limit <= grid[-1]:
            return grid
        if self.predictor.levels or (self.is_log and min(limit, grid[0]) <= 0):
            return grid
        start, count = grid[0] if limit < grid[0] else grid[-1], CURVE_POINT_COUNT // 2
        return np.union1d(grid, np.geomspace(start, limit, count) if self.is_log else np.linspace(start, limit, count))

    def build_axis(self, limits: ValueRange, *extra_positions: FloatArray) -> Axis:
        """Return the x axis. A linear axis spans `limits`, and a log axis spans the data and `extra_positions`."""
        title, levels = self.predictor.title, self.predictor.levels
        if self.is_log:
            return build_log_axis(title, self.to_axis_positions(self.dataset.observations.x), *extra_positions)
        if levels:
            return Axis(title, (-0.5, len(levels) - 0.5), category_labels=levels)
        return Axis(title, limits, time_encoding=self.predictor.time_encoding)


def _get_feature_slice(predictor: Predictor) -> slice:
    """Return the features of `predictor` as a slice of the first axis of `Observations.x`."""
    return slice(predictor.first_feature_index, predictor.first_feature_index + len(predictor.feature_names))


def build_predictor_slice(context: Context, observations: Observations, *, is_log: bool = False) -> PredictorSlice:
    """Return the slice through `observations` along the predictor in view.

    Only the first continuous predictor can have a log axis. It does if `is_log` is true or the fit is in log x.
    """
    dataset, name = pipeline.get_dataset(context), context.read_view(lambda view: view.x_axis_predictor)
    predictor = next(
        (predictor for predictor in dataset.predictors if predictor.name == name),
        dataset.first_continuous_predictor or dataset.predictors[0],
    )
    is_log = (is_log or dataset.column_settings.x_scale == "log") and predictor is dataset.first_continuous_predictor
    return PredictorSlice(dataset, predictor, observations, is_log)


def should_use_log_x(model: FittedModel) -> bool:
    """Return whether `model` is fitted in log x, or is one of `LOG_X_FAMILY_KEYS` and its x has a wide range."""
    return model.family.x_scale == "log" or (
        model.family.key in LOG_X_FAMILY_KEYS and has_wide_dynamic_range(model.observations.x[0])
    )


def build_response_axis(dataset: Dataset, limits: ValueRange, layers: Sequence[Layer]) -> Axis:
    """Return the y axis in the file's units: linear over `limits`, or for a fit of log y, logarithmic over `layers`."""
    if dataset.column_settings.y_scale == "linear":
        return Axis(dataset.y_title, limits)
    y_values = (np.array(layer.y) for layer in layers if isinstance(layer, Points | Heatmap))
    return build_log_axis(dataset.y_title, *y_values)


def build_response_layers(
    predictor_slice: PredictorSlice, groups: Sequence[ScatterGroup], row_keys: IntArray | None
) -> list[Layer]:
    """Return the scatter layers of the dataset's rows in `groups`, with y in the file's units."""
    dataset = predictor_slice.dataset
    x, y = predictor_slice.to_axis_positions(dataset.observations.x), dataset.to_original_scale(dataset.observations.y)
    is_log_by_axis = predictor_slice.is_log, dataset.column_settings.y_scale == "log"
    return build_scatter_layers(x, y, groups, row_keys, is_log_by_axis)


def build_outlier_rings(predictor_slice: PredictorSlice, outlier_indices: IntArray) -> list[Layer]:
    """Return a layer that circles the dataset's rows at `outlier_indices`, or no layer if there are none."""
    outliers = predictor_slice.dataset.observations[outlier_indices]
    x, y = predictor_slice.to_axis_positions(outliers.x), predictor_slice.dataset.to_original_scale(outliers.y)
    return [Points(x, y, "flag", "Gross error?", is_highlight=True)] if len(outliers) else []


@node
def get_training_slice(context: Context) -> PredictorSlice:
    """Return the slice through the training rows along the predictor in view."""
    return build_predictor_slice(context, pipeline.get_folded_observations(context).training_observations)


@node
def get_data_point_layers(context: Context) -> list[Layer]:
    """Return the scatter layers of all rows that are not sealed, by their role in the split."""
    row_keys = None if pipeline.get_simulation(context) else pipeline.get_dataset(context).row_keys
    groups = [*get_visible_split_groups(context), get_excluded_scatter_group(context)]
    return build_response_layers(get_training_slice(context), groups, row_keys)
