"""The settings for the final fit and its intervals."""

from dataclasses import dataclass

from engine.errors import require


@dataclass(frozen=True, kw_only=True)
class InferenceSettings:
    """How the final model is fitted, and what its intervals cover."""

    confidence_level: float = 0.95
    absolute_sigma: bool = False
    """Whether a σ column gives the true noise SD. If False, it is scaled to match the residuals."""
    refit_simulation: bool = False
    """Whether a simulation's final model is fitted to more than its training rows, as it is for loaded data."""
    reading_count: int = 1
    """The number of new readings whose mean a prediction interval covers."""
    reading_sigma: float | None = None
    """The σ of a new reading, for data with a σ column. If None, it is taken from the nearest rows."""

    def __post_init__(self) -> None:
        require(0.5 <= self.confidence_level <= 0.999999, "The confidence level must lie between 50% and 99.9999%.")
        require(1 <= self.reading_count <= 10**9, "The number of readings must be between 1 and a billion.")
        require(self.reading_sigma is None or 0 < self.reading_sigma < 1e100, "A reading's σ must be positive.")
