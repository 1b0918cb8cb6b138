"""The mapping between data values and normalized coordinates, which run from 0 to 1 between an axis's limits."""

from dataclasses import dataclass

import numpy as np

from engine.arrays import FloatArray
from engine.plotting.chart import Axis, ValueRange
from engine.plotting.ticks import Tick, generate_minor_ticks, generate_ticks

MAX_NORMALIZED_COORDINATE = 1e3
"""The magnitude to which normalized coordinates are clipped, so that they stay finite."""
LINEAR_SEGMENT_FRACTION = 0.11
"""The length of a log axis from zero to its linear threshold, relative to the length above the threshold."""


@dataclass(frozen=True)
class AxisScale:
    """The scale of `axis`: linear, logarithmic, or logarithmic with a linear segment that includes zero."""

    axis: Axis

    def _compute_linear_segment_length(self, threshold: float) -> float:
        """Return the distance from zero to the linear `threshold`, in decades."""
        return LINEAR_SEGMENT_FRACTION * float(np.log10(max(self.axis.limits[1] / threshold, 2)))

    def _transform(self, values: FloatArray | ValueRange | float) -> FloatArray:
        """Return `values` as an array that is proportional to distance along the axis: in decades on a log axis."""
        array = np.atleast_1d(np.asarray(values, np.float64))
        if not self.axis.is_log:
            return array
        threshold = self.axis.linear_threshold
        decades: FloatArray = np.log10(np.maximum(array, threshold or 1e-320))
        if threshold:
            decades += self._compute_linear_segment_length(threshold) * np.minimum(array / threshold - 1, 0)
        return decades

    def normalize(self, values: FloatArray | ValueRange | float) -> FloatArray:
        """Convert data `values` to normalized coordinates. A scalar gives an array of shape (1,)."""
        with np.errstate(all="ignore"):
            lower, upper = self._transform(self.axis.limits)
            positions: FloatArray = (self._transform(values) - lower) / (upper - lower)
            return positions.clip(-MAX_NORMALIZED_COORDINATE, MAX_NORMALIZED_COORDINATE)

    def denormalize(self, position: float) -> float:
        """Convert the normalized `position` to a data value."""
        lower, upper = self._transform(self.axis.limits)
        transformed = float(lower + position * (upper - lower))
        if not self.axis.is_log:
            return transformed
        threshold = self.axis.linear_threshold
        if threshold and (decades_from_threshold := transformed - np.log10(threshold)) < 0:
            return float(threshold * (1 + decades_from_threshold / self._compute_linear_segment_length(threshold)))
        return float(10 ** min(max(transformed, -300), 300))

    def compute_bin_centers(self, value_range: ValueRange, bin_count: int) -> FloatArray:
        """Return the data values at the centers of `bin_count` bins that divide `value_range` evenly on this scale."""
        start, end = self.normalize(value_range)
        positions = (start + (end - start) * (bin_index + 0.5) / bin_count for bin_index in range(bin_count))
        return np.array([self.denormalize(position) for position in positions])

    def compute_ticks(self, visible_range: ValueRange, axis_length: float, *, is_vertical: bool) -> list[Tick]:
        """Return the major ticks in `visible_range` whose labels fit in `axis_length` font sizes.

        Both `visible_range` and the tick positions are in normalized coordinates.
        """
        lower, upper = map(self.denormalize, visible_range)
        ticks = generate_ticks(self.axis, lower, upper, axis_length, is_vertical=is_vertical)
        positions = self.normalize(np.array([value for value, _ in ticks]))
        return [(float(position), label) for position, (_, label) in zip(positions, ticks, strict=True)]

    def compute_minor_ticks(self, visible_range: ValueRange) -> FloatArray:
        """Return the positions of the minor ticks in `visible_range`, both in normalized coordinates."""
        lower, upper = map(self.denormalize, visible_range)
        return self.normalize(np.array(generate_minor_ticks(self.axis, lower, upper)))

    @property
    def break_position(self) -> float | None:
        """The normalized position of the break mark between zero and the log segment, or None without a break."""
        threshold = self.axis.linear_threshold
        return float(self.normalize(0.6 * threshold)[0]) if self.axis.is_log and threshold else None
