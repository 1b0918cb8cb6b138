"""The options for using the final model: predictions, inverse predictions, and a lab run's samples."""

from argparse import Namespace

from engine.calibration.settings import CRITERIA_PRESET_NAMES, AcceptanceCriteria, FixedPredictor
from engine.cli.parser import INTEGER, NUMBER, CommandParser, parse_assignment, with_overrides
from engine.data.sample_types import SAMPLE_TYPES, SampleTypeOverride
from engine.data.user_input import PredictionQuery, parse_integer, parse_number
from engine.errors import require
from engine.project.schema import get_file_keys
from engine.settings.project import Project

ACCEPTANCE_PRESETS_BY_NAME = frozendict(
    {name.replace(" ", "-"): criteria for criteria, name in CRITERIA_PRESET_NAMES.items()}
)
CRITERIA_FIELDS_BY_OPTION = frozendict(
    {key.replace("_", "-"): name for name, key in get_file_keys(AcceptanceCriteria).items() if key}
)
"""Maps each NAME of `--accept NAME=V`, which is the file key with hyphens, to its field name."""


def add_arguments(parser: CommandParser) -> None:
    """Declare the options for predictions and for samples."""
    add = parser.add_argument_group("predictions").add_argument
    add("--predict", action="append", metavar="X", help="predict y; join several predictors' values by commas")
    add("--invert", action="append", metavar="Y", help="find x from a reading")
    add("--at", action="append", metavar="NAME=V", help="hold another predictor at this value while inverting")
    add("--readings", type=INTEGER, metavar="M", help="how many readings are averaged")
    add("--reading-sigma", type=NUMBER, metavar="S", help="with --sigma: that of a new reading")
    add("--level", type=NUMBER, metavar="P", help="of the intervals (0.95)")
    add("--x-residuals", action="store_true", default=None, help="also draw the residuals in the units of x")

    add = parser.add_argument_group("samples (each column is detected unless given; none turns it off)").add_argument
    add("--sample-type", type=_parse_column_name, metavar="COL", help="says standard, QC, blank or unknown")
    add("--sample-name", type=_parse_column_name, metavar="COL", help="unknowns of one name are replicates")
    add("--dilution", type=_parse_column_name, metavar="COL", help="the factor that each result is multiplied by")
    add("--type-label", action="append", metavar="LABEL=TYPE", help=f"a label's meaning: {', '.join(SAMPLE_TYPES)}")
    add("--acceptance", choices=ACCEPTANCE_PRESETS_BY_NAME, help="ICH M10's limits for this kind of assay")
    add(
        "--accept",
        action="append",
        metavar="NAME=V",
        help=f"change a limit, in percent: {', '.join(CRITERIA_FIELDS_BY_OPTION)}",
    )
    add("--alpha", type=NUMBER, metavar="P", help="the error rate of the limits of detection (0.05)")


def _parse_column_name(text: str) -> str:
    """Return `text`, or for "none" the empty name, which disables the detection of the column."""
    return "" if text.casefold() == "none" else text


def _parse_fixed_predictor(text: str, predictor_names: tuple[str, ...]) -> FixedPredictor:
    """Parse NAME=V of `--at`. NAME is matched exactly, or else regardless of case."""
    name, value = parse_assignment(text, "--at")
    require(
        len(predictor_names) > 1, "--at holds a second predictor, and there is only one. Repeat --x to add another."
    )
    names_by_casefold = {predictor_name.casefold(): predictor_name for predictor_name in predictor_names}
    matched_name = name if name in predictor_names else names_by_casefold.get(name.casefold(), "")
    require(
        matched_name,
        f"“{name}” is not a predictor, so it cannot be held. The predictors are {', '.join(predictor_names)}.",
    )
    return FixedPredictor(matched_name, value)


def _parse_sample_type_override(text: str) -> SampleTypeOverride:
    """Parse LABEL=TYPE of `--type-label`."""
    label, type_name = parse_assignment(text, "--type-label")
    require(
        type_name.casefold() in SAMPLE_TYPES,
        f"“{type_name}” is not a type of sample. The types are {', '.join(SAMPLE_TYPES)}.",
    )
    return SampleTypeOverride(label, SAMPLE_TYPES[SAMPLE_TYPES.index(type_name.casefold())])


def _apply_acceptance_options(criteria: AcceptanceCriteria | None, options: Namespace) -> AcceptanceCriteria | None:
    """Return the preset of `--acceptance`, or else `criteria`, with the limits that `--accept` changes."""
    criteria = ACCEPTANCE_PRESETS_BY_NAME.get(options.acceptance, criteria)
    for name, value in (parse_assignment(text, "--accept") for text in options.accept or ()):
        require(
            name in CRITERIA_FIELDS_BY_OPTION,
            f"“{name}” is not a limit. The limits are {', '.join(CRITERIA_FIELDS_BY_OPTION)}.",
        )
        limit = parse_integer(value) if name == "levels" else parse_number(value.removesuffix("%")) / 100
        criteria = with_overrides(criteria or AcceptanceCriteria(), **{CRITERIA_FIELDS_BY_OPTION[name]: limit})
    return criteria


def apply_arguments(project: Project, options: Namespace) -> Project:
    """Return `project` with the queries and the inference and assay settings in `options`.

    A `--level` above 1 is read as a percentage.
    """
    inference = with_overrides(
        project.inference,
        confidence_level=options.level / 100 if (options.level or 0) > 1 else options.level,
        absolute_sigma=options.absolute_sigma,
        reading_count=options.readings,
        reading_sigma=options.reading_sigma,
    )
    require(
        project.sources or not (options.sample_type or options.sample_name or options.dilution),
        "Columns of samples need a data file.",
    )
    assay = with_overrides(
        project.assay,
        type_column=options.sample_type,
        name_column=options.sample_name,
        dilution_column=options.dilution,
        sample_type_mappings=options.type_label and list(map(_parse_sample_type_override, options.type_label)),
        acceptance_criteria=_apply_acceptance_options(project.assay.acceptance_criteria, options),
        alpha=options.alpha,
        show_x_residuals=options.x_residuals,
    )
    return with_overrides(
        project,
        inference=inference,
        assay=assay,
        prediction_query=options.predict and PredictionQuery("\n".join(options.predict)),
        inverse_query=options.invert and PredictionQuery("\n".join(options.invert)),
        fixed_predictors=options.at and [_parse_fixed_predictor(text, project.predictor_names) for text in options.at],
    )
