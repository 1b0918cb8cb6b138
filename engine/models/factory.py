"""Construction of a family from its key: a registered family, a catalog model or the user's formula."""

from dataclasses import replace

from engine.data.dataset import Dataset
from engine.data.observations import Observations
from engine.errors import InputError, require
from engine.models.base import ModelFamily
from engine.models.log_x import LogXFamily, log_transform_feature
from engine.models.registry import NONPARAMETRIC_FAMILIES
from engine.models.settings import FORMULA_KEY, ModelSettings
lazy from engine.models.nonlinear import build_catalog_family, build_formula_family


def build_family(dataset: Dataset, observations: Observations, settings: ModelSettings, key: str) -> ModelFamily:
    """Build the family that `key` names, other than the polynomial. `observations` must exclude the test set.

    Raises:
        InputError: If `key` is unknown, or the family does not suit the predictors or scales of `dataset`.
    """
    predictors, columns = dataset.predictors, dataset.column_settings
    has_one_numeric_predictor = len(predictors) == 1 and not predictors[0].levels
    if factory := NONPARAMETRIC_FAMILIES.get(key):
        message = f"A {factory.title.lower()} takes one numeric predictor."
        require(has_one_numeric_predictor or factory.accepts_multiple_predictors, message)
        if columns.x_scale == "log" and (predictor := dataset.first_continuous_predictor):
            log_x = log_transform_feature(observations.x, predictor.first_feature_index)
            return LogXFamily(factory.build_family(replace(observations, x=log_x)), predictor.first_feature_index)
        return factory.build_family(observations)
    require(columns.y_scale == "linear", "A named curve or a formula is fitted to y itself. Turn off log y.")
    constraints = settings.constraints if settings.constrained_family_key == key else ()
    if key == FORMULA_KEY:
        for name in (predictor.name for predictor in predictors if len(predictor.levels) > 2):
            raise InputError(f"“{name}” has too many categories for a formula. Fit one curve for each instead.")
        return build_formula_family(settings.formula, [predictor.name for predictor in predictors], constraints)
    require(has_one_numeric_predictor, "A named curve takes one numeric predictor.")
    return build_catalog_family(key, constraints, settings.ecx_percentages)
