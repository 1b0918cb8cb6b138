"""The options for the columns, the model and the split."""

from argparse import Namespace
from dataclasses import replace
from typing import get_args

from engine.cli.parser import INTEGER, NUMBER, CommandParser, parse_assignment, with_overrides
from engine.cli.transform_options import parse_exclusion
from engine.data.column_settings import Weighting
from engine.data.observations import VariableScale
from engine.data.user_input import parse_number
from engine.errors import require
from engine.model_selection.settings import SelectionRule
from engine.models.nonlinear import build_catalog_family
from engine.models.registry import NONPARAMETRIC_FAMILIES
from engine.models.settings import AUTOMATIC_KEY, FORMULA_KEY, POLYNOMIAL_KEY, ModelSettings, ParameterConstraint
from engine.settings.project import Project
from engine.splits.splitters import SplitScheme

WEIGHTING_CHOICES = tuple(name for name in get_args(Weighting) if name != "sigma")
"""The values of `--weights`. The weighting "sigma" is selected by `--sigma`."""


def add_arguments(parser: CommandParser) -> None:
    """Declare the options for the columns, the model and the split."""
    add = parser.add_argument_group("columns (by name, else by position from 1)").add_argument
    add("--x", action="append", metavar="COL", help="a predictor; repeat it for several")
    add("--y", metavar="COL", help="the response")
    add("--category", action="append", metavar="COL", help="treat this numeric predictor as categories")
    add("--exclude", action="append", metavar="[FILE:]LINE", help="leave out the row on this line of the file")
    add("--sigma", metavar="COL", help="weight each row by 1/σ², with σ from this column")
    add("--absolute-sigma", action="store_true", default=None, help="take σ as known, not just relative")
    add("--x-sigma", metavar="COL", help="the standard uncertainty of x")
    add("--weights", choices=WEIGHTING_CHOICES, help="auto finds them from the residuals; 1/y goes by the fitted value")
    add("--correlation", choices=["auto", "replicates", "none"], help="which rows may share their noise")
    add("--x-scale", choices=get_args(VariableScale), help="on which a polynomial or spline is fitted")
    add("--y-scale", choices=get_args(VariableScale))

    add = parser.add_argument_group("model").add_argument
    add("--model", metavar="NAME", help="auto, polynomial, spline, or a named curve such as 4pl or exponential")
    add("--formula", metavar="TEXT", help="a curve of your own, in x (or x1, x2, …); other names are parameters")
    add("--fix", action="append", metavar="NAME=V", help="hold a parameter")
    add("--start", action="append", metavar="NAME=V", help="suggest where to look for a parameter")
    add("--bound", action="append", metavar="NAME=LOW,HIGH", help="keep a parameter within bounds; one may be empty")
    add("--ec", action="append", type=NUMBER, metavar="X", help="also report this ECx of a dose–response curve")
    add("--rival", action="append", metavar="NAME", help="score this named curve too")
    add("--max-degree", type=INTEGER, metavar="N", help="the top of the sweep")
    add("--degree", type=INTEGER, metavar="N", help="freeze this degree, whatever the rule says")
    add("--rule", choices=get_args(SelectionRule), help="how the degree is chosen")
    add("--through-origin", action="store_true", default=None, help="fit no constant term")
    add("--through", metavar="X,Y", help="force the polynomial through this point")
    add("--additive", action="store_true", default=None, help="fit no products of different predictors")
    add("--any-degree", action="store_true", help="let the rule pick degrees that the rows hardly support")
    add("--bias-variance", action="store_true", help="add that analysis")

    add = parser.add_argument_group("split").add_argument
    add("--split", choices=get_args(SplitScheme))
    add("--folds", type=INTEGER, metavar="K")
    add("--validation-fraction", type=NUMBER, metavar="F")
    add("--test-fraction", type=NUMBER, metavar="F", help="0 means no test set")
    add("--seed", type=INTEGER, metavar="N")
    add("--group", metavar="COL", help="keep rows with one value of this column together")
    add("--roles", metavar="COL", help="a column that says train, validation or test")
    add("--order", metavar="COL", help="for the ordered split, in place of the file's order")
    add("--replicates", choices=["yes", "no"], help="whether rows with equal predictors are replicates")


def _apply_constraint_options(settings: ModelSettings, options: Namespace) -> ModelSettings:
    """Return `settings` with `--fix`, `--start` and `--bound` merged into its constraints, by parameter name."""
    constraints = {constraint.name: constraint for constraint in settings.constraints}

    def update_constraint(name: str, **changes: float | None) -> None:
        constraints[name] = with_overrides(constraints.get(name, ParameterConstraint(name)), **changes)

    for name, value in [parse_assignment(text, "--fix") for text in options.fix or ()]:
        update_constraint(name, fixed_value=parse_number(value))
    for name, value in [parse_assignment(text, "--start") for text in options.start or ()]:
        update_constraint(name, initial_value=parse_number(value))
    for name, value in [parse_assignment(text, "--bound") for text in options.bound or ()]:
        require(value.count(",") == 1, f"--bound takes two ends with a comma between them, and not “{value}”.")
        lower_bound, upper_bound = (parse_number(bound) if bound.strip() else None for bound in value.split(","))
        update_constraint(name, lower_bound=lower_bound, upper_bound=upper_bound)
    return replace(settings, constraints=tuple(constraints.values()))


def _resolve_family_key(options: Namespace) -> str | None:
    """Return the family that `--model` names, or that `--formula` or an option for polynomials implies, if any."""
    if name := (options.model or "").strip().lower():
        is_key = name in (AUTOMATIC_KEY, POLYNOMIAL_KEY, FORMULA_KEY, *NONPARAMETRIC_FAMILIES)
        return name if is_key else build_catalog_family(name).key
    polynomial_options = "degree", "max_degree", "rule", "through_origin", "through", "additive"
    is_polynomial = any(getattr(options, option) is not None for option in polynomial_options)
    return FORMULA_KEY if options.formula else POLYNOMIAL_KEY if is_polynomial else None


def _apply_model_options(settings: ModelSettings, options: Namespace) -> ModelSettings:
    """Return `settings` with the model in `options`. Raise `InputError` for options that its family lacks."""
    family_key = _resolve_family_key(options)
    settings = with_overrides(
        settings.with_family_key(family_key) if family_key else settings,
        formula=options.formula,
        is_additive=options.additive,
        fixed_point=options.through and list(map(parse_number, options.through.split(","))),
        ecx_percentages=options.ec,
        extra_family_keys=options.rival,
    )
    require(settings.family_key != FORMULA_KEY or settings.formula, "Give the curve with --formula.")
    is_parametric = settings.is_nonlinear
    require(
        is_parametric or settings.formula or not (options.fix or options.start or options.bound),
        "--fix, --start and --bound need --formula or a named curve.",
    )
    require(
        settings.family_key in (AUTOMATIC_KEY, POLYNOMIAL_KEY) or not (options.through or options.through_origin),
        "Only a polynomial can be forced through a point. For another curve, use --fix.",
    )
    return _apply_constraint_options(settings, options)


def _apply_data_options(project: Project, options: Namespace) -> Project:
    """Return `project` with the columns, split and exclusions in `options`. A simulation accepts only the seed."""
    require(not (options.sigma and options.weights), "Give either --sigma or --weights, not both.")
    columns = with_overrides(
        project.columns,
        x=options.x,
        y=options.y,
        categorical=options.category,
        y_sigma=options.sigma,
        x_sigma=options.x_sigma,
        x_scale=options.x_scale,
        y_scale=options.y_scale,
        weighting="sigma" if options.sigma else options.weights,
    )
    is_holdout = options.validation_fraction is not None
    implied_scheme = "roles" if options.roles else "ordered" if options.order else "holdout" if is_holdout else None
    split = with_overrides(
        project.split,
        scheme=options.split or implied_scheme,
        fold_count=options.folds,
        group_column=options.group,
        role_column=options.roles,
        validation_fraction=options.validation_fraction,
        test_fraction=options.test_fraction,
        order_column=options.order,
        has_replicates=options.replicates and options.replicates == "yes",
    )
    if not project.sources:
        require(
            columns == project.columns and split == project.split and not options.exclude,
            "Options for columns and splits need a data file.",
        )
        return replace(project, simulation=with_overrides(project.simulation, seed=options.seed))
    exclusions = (*project.exclusions, *(parse_exclusion(project, text) for text in options.exclude or ()))
    split = with_overrides(split, seed=options.seed)
    return replace(project, columns=columns, split=split, exclusions=exclusions).with_resolved_columns()


def apply_arguments(project: Project, options: Namespace) -> Project:
    """Return `project` with the columns, split, model and selection settings in `options`."""
    project = _apply_data_options(project, options)
    model_settings, selection = _apply_model_options(project.model, options), project.selection
    # Another rule, degree or model releases the family that the project has fixed.
    if options.rule or options.degree is not None or model_settings != project.model:
        degree = None if options.rule or options.model else selection.degree
        selection = replace(selection, degree=degree, family_id=None, complexity_index=None)
    return with_overrides(
        project,
        max_degree=options.max_degree,
        through_origin=options.through_origin,
        selection=with_overrides(
            selection, rule=options.rule, degree=options.degree, skip_inadmissible=False if options.any_degree else None
        ),
        model=model_settings,
        correlation=options.correlation,
    )
