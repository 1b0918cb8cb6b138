"""The decomposition of any family against a simulation's truth or a reference fit, and of several side by side."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from engine import limits
from engine.bias_variance.decomposition import BiasVarianceDecomposition, ResamplingSettings
from engine.bias_variance.monte_carlo import simulate_bias_variance
from engine.bias_variance.reference_bootstrap import bootstrap_bias_variance
from engine.bias_variance.reference_fit import (
    ReferenceFit,
    UnidentifiableNoiseError,
    compute_max_reference_dof,
    estimate_bias_variance,
    select_reference_fit,
)
from engine.data.observations import Observations
from engine.data.simulation import SimulationSettings
from engine.errors import InputError
from engine.model_selection.candidates import apply_x_scale, limit_term_count
from engine.model_selection.model_comparison import CandidateModel
from engine.models.base import FitPath, ModelFamily
from engine.models.polynomial.family import PolynomialFamily
from engine.noise.model import NoiseModel
from engine.progress import Job, Progress, scale_progress
from engine.splits.split_dataset import SplitDataset


def fit_reference(
    split_dataset: SplitDataset,
    polynomials: PolynomialFamily,
    default_families: Sequence[ModelFamily],
    noise_model: NoiseModel,
) -> Job[ReferenceFit]:
    """Fit a stand-in for the truth: a polynomial, in x or in log x, or a penalized one of `default_families`."""
    dataset, training_set = split_dataset.dataset, split_dataset.select_subset("training")
    max_term_count = compute_max_reference_dof(len(training_set))
    polynomials = limit_term_count(polynomials.with_max_degree(limits.MAX_DEGREE), max_term_count)
    if polynomials.max_degree < 1 < len(dataset.predictors):
        raise UnidentifiableNoiseError(f"{len(training_set):,} rows are too few for so many predictors.")
    scales = [None, *(family.x_scale for family in default_families if family.capabilities.is_nested)]
    families = [apply_x_scale(polynomials, dataset, scale) for scale in scales]
    families += [
        family for family in default_families if family.capabilities.is_penalized and family.capabilities.has_path_basis
    ]
    return select_reference_fit(training_set, noise_model, families)


@dataclass(frozen=True, eq=False)
class CandidateDecomposition:
    """The expected error of one family at its selected complexity."""

    candidate: CandidateModel
    squared_bias: float
    variance: float
    noise_variance: float


@dataclass(frozen=True, eq=False)
class ErrorDecomposer:
    """Decomposes the error of fits to one training set."""

    truth: SimulationSettings | ReferenceFit
    training_observations: Observations
    """All training rows. A candidate of the model comparison may have been fitted to only a sample of them."""
    settings: ResamplingSettings

    def decompose(self, fit_path: FitPath) -> Job[BiasVarianceDecomposition]:
        """Return the squared bias and variance of every candidate of `fit_path`."""
        if isinstance(self.truth, ReferenceFit):
            has_closed_form = fit_path.family.capabilities.has_path_basis
            estimate = estimate_bias_variance if has_closed_form else bootstrap_bias_variance
            return (yield from estimate(fit_path, self.truth, self.settings.repetition_count))
        if len(fit_path.observations) != len(self.training_observations):
            fit_path = yield from scale_progress(fit_path.refit(self.training_observations), 0, 0)
        return (yield from simulate_bias_variance(self.truth, fit_path, self.settings))

    def compare(self, candidates: Sequence[CandidateModel]) -> Job[tuple[CandidateDecomposition, ...]]:
        """Decompose each of `candidates`, omitting any that cannot be refitted."""
        results: tuple[CandidateDecomposition, ...] = ()
        for index, candidate in enumerate(candidates):
            start, end = index / len(candidates), (index + 1) / len(candidates)
            with suppress(InputError):
                errors = yield from scale_progress(self.decompose(candidate.validation_curve.fit_path), start, end)
                path_index = min(candidate.path_index, len(errors.complexity_indices) - 1)
                squared_bias, variance = errors.squared_bias[path_index], errors.variance[path_index]
                results += (CandidateDecomposition(candidate, squared_bias, variance, errors.noise_variance),)
            yield Progress(end, partial(tuple, results) if results else None)
        return results
