"""The positions along the x axis at which bias and variance are displayed, and the decomposition at them."""

from dataclasses import dataclass

import numpy as np

from engine import pipeline
from engine.arrays import FloatArray
from engine.bias_variance.decomposition import PointwiseDecomposition
from engine.graph.node import node
from engine.pipeline.context import Context
from engine.presentation.data.scatter import PredictorSlice, build_predictor_slice, should_use_log_x

GRID_POINT_COUNT = 101
EXTRAPOLATION_FRACTION = 0.12
"""Extent of the grid beyond each end of the training data, as a fraction of their range."""


@dataclass(frozen=True, eq=False)
class EvaluationGrid:
    """The positions along the predictor in view at which the repeated fits are evaluated."""

    predictor_slice: PredictorSlice
    positions: FloatArray
    """In ascending order, shape (point_count,)."""
    observed_positions: FloatArray | None = None
    """The `positions` that occur in the data. A reference fit is unreliable between them.

    None if the true function is usable at all `positions`.
    """

    def select_reliable_points(self, values: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return the positions at which the true function is usable, and `values`, shape (point_count,), at them."""
        indices = slice(None) if self.observed_positions is None else np.isin(self.positions, self.observed_positions)
        return self.positions[indices], values[indices]

    def mask_extrapolation(self, values: FloatArray) -> FloatArray:
        """Return `values`, shape (..., point_count), with NaN at the positions outside the training range."""
        lower, upper = self.predictor_slice.observed_range
        return np.where((self.positions >= lower) & (self.positions <= upper), values, np.nan)


@node
def get_evaluation_grid(context: Context) -> EvaluationGrid:
    """Return a regular grid, plus observed values of x if the data are loaded and have one numeric predictor."""
    fit_path = pipeline.get_viewed_fit_path(context)
    predictor_slice = build_predictor_slice(
        context,
        pipeline.get_folded_observations(context).training_observations,
        is_log=should_use_log_x(fit_path.get_model(fit_path.complexity_indices[0])),
    )
    positions = predictor_slice.build_grid(EXTRAPOLATION_FRACTION, GRID_POINT_COUNT)
    if pipeline.get_simulation(context) or not predictor_slice.has_single_predictor or predictor_slice.predictor.levels:
        return EvaluationGrid(predictor_slice, positions)
    observed_x = np.union1d(predictor_slice.observations.subsample(10_000).x[0], predictor_slice.observed_range)
    if len(observed_x) > GRID_POINT_COUNT:
        indices = np.searchsorted(observed_x, predictor_slice.build_grid(0, GRID_POINT_COUNT))
        observed_x = np.unique(observed_x[indices.clip(max=len(observed_x) - 1)])
    return EvaluationGrid(predictor_slice, np.union1d(positions, observed_x), observed_x)


def get_displayed_complexity_index(context: Context) -> int:
    """Return the complexity index in view, limited to the highest one that has a decomposition."""
    return min(
        pipeline.get_viewed_complexity_index(context), pipeline.get_bias_variance(context).complexity_indices[-1]
    )


def _decompose_at_positions(context: Context, positions: FloatArray) -> PointwiseDecomposition:
    x = get_evaluation_grid(context).predictor_slice.to_predictor_values(positions)
    return pipeline.get_bias_variance(context).ensemble.decompose_at(get_displayed_complexity_index(context), x)


@node
def get_pointwise_decomposition(context: Context) -> PointwiseDecomposition:
    """Return the bias and variance of the candidate in view at each position of the evaluation grid."""
    return _decompose_at_positions(context, get_evaluation_grid(context).positions)


@node
def get_cursor_position(context: Context) -> float:
    """Return the position that the user clicked, or else the center of the grid.

    It is rounded to three digits. If only categories or observed values can be evaluated, it is the nearest of them.
    """
    grid, position = get_evaluation_grid(context), context.read_view(lambda view: view.cursor_position)
    lower, upper, is_log = grid.positions[0], grid.positions[-1], grid.predictor_slice.is_log
    if position is None or not lower - 0.5 * (upper - lower) <= position <= upper + 0.5 * (upper - lower):
        position = float(np.median(grid.positions)) if is_log else float(lower + upper) / 2
    exponent = np.log10((abs(position) if is_log else upper - lower) or 1)
    position = round(position, 2 - int(np.floor(exponent)))
    allowed_positions = grid.positions if grid.predictor_slice.predictor.levels else grid.observed_positions
    if allowed_positions is None:
        return float(np.clip(position, lower, upper))
    return float(allowed_positions[abs(allowed_positions - position).argmin()])


def format_cursor_label(context: Context) -> str:
    """Return the predictor in view and its value at the cursor, such as "x = 0.5"."""
    predictor_slice = get_evaluation_grid(context).predictor_slice
    x = predictor_slice.to_predictor_values(np.array([get_cursor_position(context)]))
    return f"{predictor_slice.predictor.name} = {predictor_slice.predictor.format_value(x[:, 0])}"


@node
def get_decomposition_at_cursor(context: Context) -> PointwiseDecomposition:
    """Return the bias and variance of the candidate in view at the single position of the cursor."""
    return _decompose_at_positions(context, np.array([get_cursor_position(context)]))
