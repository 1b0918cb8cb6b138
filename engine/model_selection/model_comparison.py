"""The results of comparing model families: the scored candidates, the selected model and its model uncertainty.

`model_selector` computes the comparison and selects from it.
"""

from dataclasses import dataclass, field

import numpy as np

from engine.arrays import FloatArray
from engine.data.observations import Observations
from engine.errors import InputError
from engine.model_selection.validation_curve import ValidationCurve
from engine.models.base import FitPath, FittedModel, ModelFamily
from engine.noise.model import NoiseModel
from engine.progress import Job

MAX_COMPARISON_ROWS = 30_000
"""Larger data are compared on a sample of this size."""
REQUIRED_AICC_MARGIN = 6.0
"""The basic margin in AICc by which an alternative must be better than the polynomial."""
MIN_AKAIKE_WEIGHT = 0.05
"""Alternatives of lower weight do not contribute to the model uncertainty."""


@dataclass(frozen=True, eq=False)
class CandidateModel:
    """The best candidate of one family, with its scores."""

    validation_curve: ValidationCurve
    """Computed on the polynomial's folds and weights, so that the errors of all families are comparable."""
    complexity_index: int
    noise_model: NoiseModel
    """Usually estimated from this family's own residuals, since misfit changes the apparent noise."""
    model: FittedModel
    """Fitted under `noise_model`, without its outliers."""
    aicc: float
    is_unstable: bool = False
    """Whether the data determine the model too poorly for it to be selected automatically."""

    @property
    def family(self) -> ModelFamily:
        """The family of `model`."""
        return self.model.family

    @property
    def path_index(self) -> int:
        """The index of this candidate in the arrays of `validation_curve`, or the last index if it lies beyond them."""
        complexity_indices = self.validation_curve.fit_path.complexity_indices
        return min(self.complexity_index - complexity_indices.start, len(complexity_indices) - 1)

    @property
    def mse(self) -> float:
        """The validation MSE."""
        return float(self.validation_curve.validation_scores.mse[self.path_index])

    @property
    def standard_error(self) -> float:
        """The standard error of `mse`."""
        return float(self.validation_curve.validation_scores.standard_error[self.path_index])


@dataclass(frozen=True)
class FitFailure:
    """A family that could not be fitted, with the message for the user."""

    family: ModelFamily
    reason: str


@dataclass(frozen=True, eq=False)
class ModelComparison:
    """The polynomial, and the alternative families that have been scored against it."""

    polynomial: CandidateModel
    aicc_threshold: float
    """The AICc with which alternatives are compared: the polynomial's, or that of a better degree."""
    alternatives: tuple[CandidateModel, ...] = ()
    failures: tuple[FitFailure, ...] = ()

    @property
    def candidates(self) -> tuple[CandidateModel, ...]:
        """The polynomial, followed by the alternatives."""
        return (self.polynomial, *self.alternatives)

    def find_candidate(self, family_id: str) -> CandidateModel | None:
        """Return the candidate of the family with `family_id`, or None if that family was not tried.

        Raises:
            InputError: If the family could not be fitted.
        """
        for failure in self.failures:
            if failure.family.id == family_id:
                raise InputError(failure.reason)
        return next((candidate for candidate in self.candidates if candidate.family.id == family_id), None)


@dataclass(frozen=True, eq=False)
class ModelUncertainty:
    """The alternatives that score nearly as well as the selected model, and so widen its bands.

    See Buckland, Burnham and Augustin (1997).
    """

    selected_model: FittedModel
    alternative_models: tuple[FittedModel, ...]
    akaike_weights: FloatArray
    """Shape (alternative_count,)."""

    def compute_variance(self, x: FloatArray) -> FloatArray:
        """Compute the Akaike-weighted sum of the alternatives' squared differences from the selected model at `x`."""
        with np.errstate(all="ignore"):
            predictions = np.array([model.predict(x) for model in self.alternative_models])
            differences = predictions - self.selected_model.predict(x)
            return np.asarray(self.akaike_weights @ np.nan_to_num(differences**2))


def estimate_model_uncertainty(comparison: ModelComparison, selected: CandidateModel) -> ModelUncertainty | None:
    """Return the model uncertainty of `selected`, or None if no stable alternative exceeds `MIN_AKAIKE_WEIGHT`."""
    alternatives = [
        candidate for candidate in comparison.alternatives if candidate is not selected and not candidate.is_unstable
    ]
    delta_aicc = np.array([candidate.aicc - selected.aicc for candidate in alternatives])
    likelihoods = np.exp(-np.append(0.0, delta_aicc).clip(-4, 100) / 2)
    akaike_weights = likelihoods[1:] / likelihoods.sum()
    close_indices = np.flatnonzero(akaike_weights > MIN_AKAIKE_WEIGHT)
    models = tuple(alternatives[index].model for index in close_indices)
    return ModelUncertainty(selected.model, models, akaike_weights[close_indices]) if models else None


@dataclass(frozen=True)
class SelectedModel:
    """The family, complexity and noise model with which the final model is fitted."""

    family: ModelFamily
    complexity_index: int
    noise_model: NoiseModel
    fit_path: FitPath
    """The family's fit to the training rows."""
    model_uncertainty: ModelUncertainty | None = field(default=None, compare=False)

    @classmethod
    def from_candidate(cls, candidate: CandidateModel) -> SelectedModel:
        """Create the selection of `candidate`, without model uncertainty."""
        fit_path = candidate.validation_curve.fit_path
        return cls(candidate.family, candidate.complexity_index, candidate.noise_model, fit_path)

    @property
    def name(self) -> str:
        """The model's name for use inside a sentence, such as "degree 2"."""
        return self.family.format_model_name(self.complexity_index)

    @property
    def fingerprint(self) -> str:
        """The selection's key in the test set's saved digest. It does not depend on the maximum degree."""
        variance_key = self.noise_model.variance_function.fingerprint
        return f"{self.family.id} {self.complexity_index} {variance_key} {bool(self.noise_model.autocorrelation)}"

    def fit(self, observations: Observations) -> Job[FittedModel]:
        """Fit the selected model to `observations`. A family with a single candidate starts from `fit_path`."""
        if not self.family.capabilities.has_path:
            return (yield from self.fit_path.refit(observations)).get_model(self.complexity_index)
        return (yield from self.family.fit_candidate(observations, self.complexity_index))
