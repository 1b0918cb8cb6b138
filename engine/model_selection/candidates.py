"""The model families that compete on a dataset, built from its predictors and the settings."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from engine.data.dataset import Dataset
from engine.data.observations import Observations, VariableScale
from engine.errors import InputError, require
from engine.model_selection.settings import FitSettings
from engine.models.base import ModelFamily
from engine.models.factory import build_family
from engine.models.log_x import LOG_X_ID_SUFFIX, LogXFamily
from engine.models.polynomial.family import PolynomialFamily, build_polynomial_family
from engine.models.registry import NONPARAMETRIC_FAMILIES
from engine.models.settings import POLYNOMIAL_KEY, ModelSettings
lazy from engine.models.nonlinear import build_catalog_family, suggest_families

SIMULATION_MAX_DEGREE = 9
MIN_X_RATIO_FOR_LOG = 4.0
"""Over a smaller ratio of the largest x to the smallest, log x is too like x itself to give another shape."""


def apply_x_scale(family: ModelFamily, dataset: Dataset, scale: VariableScale | None = None) -> ModelFamily:
    """Return `family` in the logarithm of the first continuous predictor if `scale`, or else the dataset's, is log."""
    predictor, scale = dataset.first_continuous_predictor, scale or dataset.column_settings.x_scale
    return LogXFamily(family, predictor.first_feature_index) if scale == "log" and predictor else family


def build_polynomials(
    dataset: Dataset,
    settings: FitSettings,
    max_degree: int | None,
    required_degree: int | None = None,
    scale: VariableScale | None = None,
) -> PolynomialFamily:
    """Return the polynomials up to `max_degree` (None for the default), and at least up to `required_degree`.

    Names and the fixed point are on `scale`, or else the dataset's. `apply_x_scale` transforms the predictor itself.
    """
    is_log_y, point = dataset.column_settings.y_scale == "log", settings.model.fixed_point
    log_predictor = dataset.first_continuous_predictor if (scale or dataset.column_settings.x_scale) == "log" else None
    require(
        not (settings.through_origin and (is_log_y or log_predictor)),
        "On a log scale a curve cannot pass through the origin.",
    )
    log_indices = {
        *([log_predictor.first_feature_index] if log_predictor else []),
        *([len(point) - 1] if is_log_y else []),
    }
    require(
        all(value > 0 for index, value in enumerate(point) if index in log_indices),
        "On a log scale the forced point must be positive.",
    )
    point = tuple(float(np.log10(value)) if index in log_indices else value for index, value in enumerate(point))
    predictors = tuple(
        replace(predictor, name=f"log10({predictor.name})") if predictor is log_predictor else predictor
        for predictor in dataset.predictors
    )
    return build_polynomial_family(
        replace(dataset, predictors=predictors),
        max_degree,
        required_degree,
        through_origin=settings.through_origin,
        is_additive=settings.model.is_additive,
        fixed_point=point,
    )


def build_swept_polynomials(dataset: Dataset, settings: FitSettings) -> PolynomialFamily:
    """Return the polynomials of the degree sweep."""
    max_degree = settings.max_degree
    if max_degree is None and settings.is_simulation and len(dataset.predictors) == 1:
        max_degree = SIMULATION_MAX_DEGREE
    return build_polynomials(dataset, settings, max_degree, settings.selection.degree)


def limit_term_count(polynomials: PolynomialFamily, max_term_count: float) -> PolynomialFamily:
    """Return `polynomials` without the degrees that have more than `max_term_count` terms."""
    return polynomials.with_max_degree(sum(count <= max_term_count for count in polynomials.term_counts) - 1)


def build_added_families(dataset: Dataset, observations: Observations, model: ModelSettings) -> list[ModelFamily]:
    """Return the families that the user added to the comparison."""
    return [build_family(dataset, observations, model, key) for key in model.added_family_keys]


def build_default_families(dataset: Dataset, observations: Observations, model: ModelSettings) -> list[ModelFamily]:
    """Return the named curves and nonparametric families that suit the data, and so are always compared."""
    families: list[ModelFamily] = []
    if len(observations.x) == 1 and "log" not in (dataset.column_settings.x_scale, dataset.column_settings.y_scale):
        keys = [family.key for family in suggest_families(observations)]
        families += [build_catalog_family(key, ecx_percentages=model.ecx_percentages) for key in keys]
    for key in NONPARAMETRIC_FAMILIES:
        with suppress(InputError):
            families.append(build_family(dataset, observations, model, key))
    return families


def build_polynomials_in_log_x(dataset: Dataset, settings: FitSettings) -> ModelFamily:
    """Return the swept degrees in the logarithm of the first continuous predictor."""
    max_degree = build_swept_polynomials(dataset, settings).max_degree
    return apply_x_scale(build_polynomials(dataset, settings, max_degree, scale="log"), dataset, "log")


def can_use_log_x(dataset: Dataset) -> bool:
    """Return whether the scale of x is left open, and x is positive over a ratio of `MIN_X_RATIO_FOR_LOG` or more."""
    predictor = dataset.first_continuous_predictor
    if not predictor or predictor.time_encoding or dataset.column_settings.x_scale is not None:
        return False
    x = dataset.observations.x[predictor.first_feature_index]
    return bool(0 < MIN_X_RATIO_FOR_LOG * x.min() < x.max())


def build_family_from_id(
    dataset: Dataset, observations: Observations, settings: FitSettings, family_id: str
) -> ModelFamily:
    """Return the family whose `ModelFamily.id` is `family_id`."""
    key, has_log_x, _ = family_id.partition(LOG_X_ID_SUFFIX)
    if key != POLYNOMIAL_KEY:
        return build_family(dataset, observations, settings.model, key)
    return build_polynomials_in_log_x(dataset, settings) if has_log_x else build_swept_polynomials(dataset, settings)
