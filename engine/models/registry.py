"""The registry of families that need no settings.

Each can be selected by its key, and is included in the model comparison if it accepts the dataset's predictors.
"""

from collections.abc import Callable
from dataclasses import dataclass

from engine.data.observations import Observations
from engine.models.base import ModelFamily
from engine.models.spline import SPLINE_KEY, build_spline_family


@dataclass(frozen=True)
class FamilyFactory:
    """The entry of one family in the registry."""

    title: str
    build_family: Callable[[Observations], ModelFamily]
    """Builds the family for observations that exclude the test set. It raises `InputError` if they are unsuitable."""
    accepts_multiple_predictors: bool = False
    """Whether x may hold any number of features, including indicators of categories, rather than one numeric one."""


NONPARAMETRIC_FAMILIES = {SPLINE_KEY: FamilyFactory("Spline", build_spline_family)}
"""The registered factories, by `ModelFamily.key`."""
