"""The catalog of built-in nonlinear models.

To add a model, add its definition to `MODEL_CATALOG`. To have automatic model selection try it, also add its key to
the `suggestions` module.
"""

import re
from dataclasses import replace

import numpy as np

from engine.arrays import FloatArray
from engine.data.observations import Observations
from engine.errors import InputError, require
from engine.models.nonlinear.definition import DerivedParameter, ModelDefinition, ParameterDefinition
from engine.models.nonlinear.model_function import ModelFunction
from engine.models.settings import ParameterConstraint

ZERO_CELSIUS_IN_KELVIN = 273.15
MIN_PLAUSIBLE_KELVIN = 200
"""Temperatures are assumed to be in °C if any of them is below this value."""

ORIGIN = ParameterDefinition("origin", "x at which the amplitudes are stated", "{x}", 0, is_constant=True)
KELVIN_OFFSET = ParameterDefinition(
    "to_kelvin", "added to temperatures, which are taken to be in °C", "K", 0, is_constant=True
)
BOTTOM = ParameterDefinition("bottom", "lower plateau", "{y}", 0)
TOP = ParameterDefinition("top", "upper plateau", "{y}")
PLATEAU = ParameterDefinition("plateau", "where it levels off", "{y}", 0)
BASELINE = ParameterDefinition("baseline", "", "{y}", 0)
EC50 = ParameterDefinition("ec50", "dose halfway between the plateaus", "{x}", 0.45, is_positive=True)
HILL = ParameterDefinition("hill", "steepness; negative if the curve falls", "", 6)
MIDPOINT = ParameterDefinition("midpoint", "x of the steepest point", "{x}", 0.45)
RATE = ParameterDefinition("rate", "", "1/{x}", 12)
HEIGHT = ParameterDefinition("height", "above the baseline", "{y}")
CENTER = ParameterDefinition("centre", "", "{x}", 0.5)
FWHM = ParameterDefinition("fwhm", "full width at half height", "{x}")
AREA = ParameterDefinition("area", "above the baseline", "{y}·{x}")


def _adapt_origin(definition: ModelDefinition, observations: Observations) -> ModelDefinition:
    """Fix the origin at the minimum of x if the data are far from x = 0, as dates are.

    An amplitude or a phase at x = 0 would then be meaningless, or would overflow.
    """
    min_x, max_x = float(observations.x[0].min()), float(observations.x[0].max())
    if min(abs(min_x), abs(max_x)) > 2 * (max_x - min_x):
        return replace(definition, default_constraints=(ParameterConstraint(ORIGIN.name, fixed_value=min_x),))
    return definition


def _infer_kelvin_offset(temperatures: FloatArray) -> float:
    """Return the offset that converts `temperatures`, in either °C or kelvin, to kelvin."""
    return ZERO_CELSIUS_IN_KELVIN if temperatures.min() < MIN_PLAUSIBLE_KELVIN else 0.0


def _adapt_kelvin_offset(definition: ModelDefinition, observations: Observations) -> ModelDefinition:
    """Fix the offset that converts x to kelvin."""
    constraint = ParameterConstraint(KELVIN_OFFSET.name, fixed_value=_infer_kelvin_offset(observations.x[0]))
    return replace(definition, default_constraints=(constraint,))


def _compute_thermistor_misfit(resistance: FloatArray, temperature: FloatArray) -> float:
    """Return 1 − r² for the correlation r between 1/T and ln R, or infinity if r is undefined."""
    with np.errstate(all="ignore"):
        inverse_temperature = 1 / (temperature + _infer_kelvin_offset(temperature))
        correlation = np.corrcoef(inverse_temperature, np.log(resistance))[0, 1]
        return float(np.nan_to_num(1 - correlation**2, nan=np.inf))


def _adapt_steinhart_hart(definition: ModelDefinition, observations: Observations) -> ModelDefinition:
    """Determine whether x or y is the resistance, and initialize A, B and C by a linear fit of 1/T.

    The resistance is the variable for which 1/T is more nearly linear in ln R. If that is y, the formula is replaced
    with Cardano's solution of the cubic in ln R.
    """
    sample = observations.subsample(2000)
    x, y = sample.x[0], sample.y
    is_y_resistance = _compute_thermistor_misfit(y, x) < _compute_thermistor_misfit(x, y)
    resistance, temperature = (y, x) if is_y_resistance else (x, y)
    require(
        np.isfinite(_compute_thermistor_misfit(resistance, temperature)),
        "Steinhart–Hart needs a temperature and a resistance above zero, both of which vary.",
    )
    kelvin_offset = _infer_kelvin_offset(temperature)
    design = np.log(resistance)[:, None] ** np.array([0, 1, 3])
    a, b, c = np.linalg.lstsq(design, 1 / (temperature + kelvin_offset))[0].tolist()
    constraints = (
        ParameterConstraint("A", initial_value=a),
        ParameterConstraint("B", initial_value=b),
        ParameterConstraint("C", initial_value=c),
        ParameterConstraint(KELVIN_OFFSET.name, fixed_value=kelvin_offset),
    )
    if not is_y_resistance:
        return replace(definition, default_constraints=constraints)

    require(b * c > 0, "Steinhart–Hart's C comes out negative, and then gives no resistance. Take the resistance as x.")
    # With u = ln R, the equation is the depressed cubic u³ + p·u = q, where p = B/C and q = (1/T − A)/C.
    half_q = "(1/(x + to_kelvin) - A)/(2*C)"
    radical = f"sqrt((B/(3*C))^3 + ({half_q})^2)"
    formula = f"exp(({radical} + {half_q})^(1/3) - ({radical} - {half_q})^(1/3))"
    return replace(definition, formula=formula, default_constraints=constraints)


def _define_half_life(name: str, rate_name: str) -> DerivedParameter:
    parameter = ParameterDefinition(name, f"ln 2 / {rate_name}", "{x}")
    return DerivedParameter(parameter, f"ln(2)/{rate_name}", rate_name, exponent=-1)


def _define_5pl(formula: str, ecx_formula: str, mirrored_definition: ModelDefinition | None = None) -> ModelDefinition:
    """Define one of the two mirror-image forms of the five-parameter logistic model."""
    asymmetry = ParameterDefinition("asymmetry", "1 is the symmetric 4PL", "", 0.3, is_positive=True)
    return ModelDefinition(
        key="5pl",
        title="5PL dose–response",
        name="the 5PL curve",
        formula=formula,
        parameters=(BOTTOM, TOP, EC50, replace(HILL, example_value=14), asymmetry),
        plateau_names=("bottom", "top"),
        mirrored_definition=mirrored_definition,
        requires_nonnegative_x=True,
        ecx_formula=ecx_formula,
    )


def _define_rational(degrees: str, formula: str, **example_values: float) -> ModelDefinition:
    """Define a rational function. `degrees` is "numerator/denominator", and `example_values` names the parameters."""
    return ModelDefinition(
        key=f"rational-{degrees.replace('/', '-')}",
        title=f"Rational {degrees}",
        name=f"the {degrees} rational function",
        formula=formula,
        parameters=tuple(ParameterDefinition(name, example_value=value) for name, value in example_values.items()),
        rejects_poles=True,
    )


MODEL_CATALOG = (
    ModelDefinition(
        key="exponential",
        title="Exponential",
        name="the exponential",
        formula="plateau + amplitude*exp(-rate*(x - origin))",
        parameters=(
            PLATEAU,
            ParameterDefinition("amplitude", "start less plateau", "{y}"),
            ParameterDefinition("rate", "negative for growth", "1/{x}", 4),
            ORIGIN,
        ),
        derived_parameters=(
            _define_half_life("half_life", "rate"),
            DerivedParameter(ParameterDefinition("doubling_time", "ln 2 / −rate", "{x}"), "-ln(2)/rate", "rate", -1),
        ),
        adapt_to_data=_adapt_origin,
    ),
    ModelDefinition(
        key="two-phase-exponential",
        title="Two-phase exponential",
        name="the two-phase exponential",
        formula="plateau + slow*exp(-slow_rate*(x - origin)) + fast*exp(-fast_rate*(x - origin))",
        parameters=(
            PLATEAU,
            ParameterDefinition("slow", "amplitude of the slow phase", "{y}"),
            ParameterDefinition("slow_rate", "", "1/{x}", 1, is_positive=True),
            ParameterDefinition("fast", "amplitude of the fast phase", "{y}"),
            ParameterDefinition("fast_rate", "", "1/{x}", 20, is_positive=True),
            ORIGIN,
        ),
        derived_parameters=(
            _define_half_life("slow_half_life", "slow_rate"),
            _define_half_life("fast_half_life", "fast_rate"),
        ),
        adapt_to_data=_adapt_origin,
    ),
    ModelDefinition(
        key="power",
        title="Power law",
        name="the power law",
        formula="scale*x^exponent",
        parameters=(
            ParameterDefinition("scale", "y at x = 1", "{y}"),
            ParameterDefinition("exponent", example_value=2.5),
        ),
        requires_nonnegative_x=True,
    ),
    ModelDefinition(
        key="michaelis-menten",
        title="Michaelis–Menten",
        name="the Michaelis–Menten curve",
        formula="vmax*x/(km + x)",
        parameters=(
            ParameterDefinition("vmax", "y at saturation", "{y}"),
            ParameterDefinition("km", "x at half of vmax", "{x}", 0.15, is_positive=True),
        ),
        requires_nonnegative_x=True,
    ),
    ModelDefinition(
        key="4pl",
        title="4PL dose–response",
        name="the 4PL curve",
        formula="bottom + (top - bottom)/(1 + (ec50/x)^hill)",
        parameters=(BOTTOM, TOP, EC50, HILL),
        plateau_names=("bottom", "top"),
        requires_nonnegative_x=True,
        ecx_formula="ec50*({p}/(1 - {p}))^(1/abs(hill))",
    ),
    _define_5pl(
        formula="bottom + (top - bottom)/(1 + (2^(1/asymmetry) - 1)*(ec50/x)^hill)^asymmetry",
        ecx_formula="ec50*((2^(1/asymmetry) - 1)/(if(hill > 0, {p}, 1 - {p})^(-1/asymmetry) - 1))^(1/hill)",
        mirrored_definition=_define_5pl(
            formula="top + (bottom - top)/(1 + (2^(1/asymmetry) - 1)*(x/ec50)^hill)^asymmetry",
            ecx_formula="ec50*((if(hill > 0, 1 - {p}, {p})^(-1/asymmetry) - 1)/(2^(1/asymmetry) - 1))^(1/hill)",
        ),
    ),
    ModelDefinition(
        key="logistic",
        title="Logistic growth",
        name="the logistic curve",
        formula="top/(1 + exp(-rate*(x - midpoint)))",
        parameters=(TOP, RATE, MIDPOINT),
    ),
    ModelDefinition(
        key="boltzmann",
        title="Boltzmann sigmoid",
        name="the Boltzmann sigmoid",
        formula="bottom + (top - bottom)/(1 + exp(-rate*(x - midpoint)))",
        parameters=(BOTTOM, TOP, replace(RATE, description="negative if the curve falls", example_value=-14), MIDPOINT),
        plateau_names=("bottom", "top"),
    ),
    ModelDefinition(
        key="gompertz",
        title="Gompertz growth",
        name="the Gompertz curve",
        formula="top*exp(-exp(-rate*(x - midpoint)))",
        parameters=(TOP, replace(RATE, example_value=7), replace(MIDPOINT, example_value=0.3)),
    ),
    ModelDefinition(
        key="gaussian",
        title="Gaussian peak",
        name="the Gaussian peak",
        formula="baseline + height*exp(-0.5*((x - centre)/sd)^2)",
        parameters=(
            BASELINE,
            HEIGHT,
            CENTER,
            ParameterDefinition("sd", "standard deviation", "{x}", 0.15, is_positive=True),
        ),
        derived_parameters=(
            DerivedParameter(FWHM, "sd*sqrt(8*ln(2))", "sd"),
            DerivedParameter(AREA, "height*sd*sqrt(2*pi)", "height"),
        ),
    ),
    ModelDefinition(
        key="lorentzian",
        title="Lorentzian peak",
        name="the Lorentzian peak",
        formula="baseline + height/(1 + (2*(x - centre)/fwhm)^2)",
        parameters=(BASELINE, HEIGHT, CENTER, replace(FWHM, example_value=0.16, is_positive=True)),
        derived_parameters=(DerivedParameter(AREA, "height*fwhm*pi/2", "height"),),
    ),
    ModelDefinition(
        key="sine",
        title="Sine",
        name="the sine",
        formula="baseline + amplitude*sin(2*pi*(x - origin)/period + phase)",
        parameters=(
            BASELINE,
            ParameterDefinition("amplitude", "half of peak to peak", "{y}"),
            ParameterDefinition("period", "", "{x}", 0.5, is_positive=True),
            ParameterDefinition("phase", "", "rad", 0),
            replace(ORIGIN, description="x at which the phase is stated"),
        ),
        derived_parameters=(
            DerivedParameter(ParameterDefinition("frequency", "1 / period", "1/{x}"), "1/period", "period", -1),
        ),
        adapt_to_data=_adapt_origin,
    ),
    ModelDefinition(
        key="arrhenius",
        title="Arrhenius",
        name="the Arrhenius curve",
        formula="A*exp(-Ea/(8.314462618*(x + to_kelvin)))",
        parameters=(
            ParameterDefinition("A", "pre-exponential factor", "{y}"),
            ParameterDefinition("Ea", "activation energy", "J/mol", 30),
            KELVIN_OFFSET,
        ),
        adapt_to_data=_adapt_kelvin_offset,
    ),
    ModelDefinition(
        key="steinhart-hart",
        title="Steinhart–Hart",
        name="the Steinhart–Hart curve",
        formula="1/(A + B*ln(x) + C*ln(x)^3) - to_kelvin",
        parameters=(
            ParameterDefinition("A", "1/T = A + B·ln R + C·(ln R)³", "1/K", 9),
            ParameterDefinition("B", "", "1/K"),
            ParameterDefinition("C", "", "1/K", 0),
            KELVIN_OFFSET,
        ),
        adapt_to_data=_adapt_steinhart_hart,
    ),
    _define_rational("1/1", "(a + b*x)/(1 + c*x)", a=1, b=0, c=8),
    _define_rational("2/1", "(a + b*x + c*x^2)/(1 + d*x)", a=1, b=0, c=8, d=12),
    _define_rational("2/2", "(a + b*x + c*x^2)/(1 + d*x + f*x^2)", a=0, b=1, c=0, d=-2, f=14),
)
KEY_ALIASES = frozendict(biexponential="two-phase-exponential", hill="4pl", rational="rational-1-1")


def _normalize_key(key: str) -> str:
    return re.sub(r"[\W_]", "", key.lower())


def get_model_definition(key: str) -> ModelDefinition:
    """Return the catalog model with the key, title or alias `key`.

    Case is ignored, and so are spaces and punctuation in a key or title.

    Raises:
        InputError: If no model matches `key`.
    """
    normalized_key = _normalize_key(KEY_ALIASES.get(key.lower(), key))
    for definition in MODEL_CATALOG:
        if normalized_key in (_normalize_key(definition.key), _normalize_key(definition.title)):
            return definition
    known_keys = ", ".join(definition.key for definition in MODEL_CATALOG)
    raise InputError(f"There is no curve “{key}”. Choose auto, polynomial, spline, or one of {known_keys}.")


def compute_example_values(definition: ModelDefinition, x: FloatArray) -> FloatArray:
    """Evaluate the model with its example parameter values at `x`, of shape (point_count,) and between 0 and 1."""
    theta = np.array([[parameter.example_value for parameter in definition.parameters]], float)
    function = ModelFunction(definition.expression, definition.parameter_names)
    return np.asarray(function.evaluate(theta, x[None, None])[0])
