"""Nonlinear least squares for catalog models and custom formulas, without user-supplied initial values.

docs/curves.md describes the method. The modules, in the order in which a fit uses them:

- `catalog` and `custom_formula` supply a model's `definition`, and `suggestions` selects catalog models for the data.
- `algebra` differentiates the formula, and `model_function` compiles it to numpy calls.
- `multistart` draws `initial_values` and refines them with the `solver`, which works on `batches` of problems and
  eliminates the linear parameters by `variable_projection`. `data_reduction` bounds the cost for large data sets.
- `canonical_form` selects among equivalent solutions, and `estimation` refines and validates the result.
- `single_fit` and `fitted_model` implement the interface of `engine.models.base` for one data set, using
  `linearization`, `cross_validation` and `profile_likelihood`.
- `batch_fit` fits many data sets independently, and `global_fit` fits them with shared parameters.
- `family` completes the interface with those two.
"""

from collections.abc import Sequence

from engine.data.observations import Observations
from engine.models.nonlinear.catalog import get_model_definition
from engine.models.nonlinear.custom_formula import parse_custom_formula
from engine.models.nonlinear.family import NonlinearFamily
from engine.models.nonlinear.suggestions import suggest_definitions
from engine.models.settings import ParameterConstraint


def build_catalog_family(
    key: str, constraints: Sequence[ParameterConstraint] = (), ecx_percentages: Sequence[float] = ()
) -> NonlinearFamily:
    """Build the family of a catalog model.

    Args:
        key: The model's key, title or alias.
        constraints: Fixed values, initial values and bounds of its parameters.
        ecx_percentages: The percentages x for which ECx is reported. Only dose–response models use them.

    Raises:
        InputError: If `key` is unknown or a constraint is invalid.
    """
    definition = get_model_definition(key)
    return NonlinearFamily(
        definition,
        definition.resolve_constraints(constraints),
        tuple(ecx_percentages) if definition.ecx_formula else (),
    )


def build_formula_family(
    formula: str, predictor_names: Sequence[str] = ("x",), constraints: Sequence[ParameterConstraint] = ()
) -> NonlinearFamily:
    """Build the family of a custom `formula`, in which every identifier that is not a predictor is a parameter.

    Raises:
        InputError: If `formula` or a constraint is invalid.
    """
    definition = parse_custom_formula(formula, tuple(predictor_names))
    return NonlinearFamily(definition, definition.resolve_constraints(constraints))


def suggest_families(observations: Observations) -> list[NonlinearFamily]:
    """Return the catalog families that automatic model selection should try on `observations`."""
    return [NonlinearFamily(definition) for definition in suggest_definitions(observations)]
