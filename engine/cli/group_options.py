"""The options for fitting each group separately, and for comparing the groups."""

from argparse import Namespace
from dataclasses import replace

from engine.cli.parser import CommandParser, with_overrides
from engine.errors import require
from engine.models.nonlinear.catalog import MODEL_CATALOG
from engine.models.settings import AUTOMATIC_KEY, ModelSettings
from engine.settings.project import Project


def add_arguments(parser: CommandParser) -> None:
    """Declare the options for groups."""
    add = parser.add_argument_group("groups (a lab run's analytes and files are detected)").add_argument
    add("--by", action="append", metavar="COL", help="one curve for each value of this column; none turns it off")
    add("--same-form", action="store_true", default=None, help="all groups take one form of curve")
    add("--share", action="append", metavar="NAME", help="a parameter that the groups have in common")
    add("--reference", metavar="GROUP", help="the group that the others are compared with (the first)")


def _apply_implied_family(settings: ModelSettings, options: Namespace) -> ModelSettings:
    """Select the first catalog model that has all the `--share` parameters, unless a family is specified."""
    if not options.share or options.model or options.formula or settings.family_key != AUTOMATIC_KEY:
        return settings
    shared_names = {name.casefold() for name in options.share}
    matching_keys = (
        definition.key
        for definition in MODEL_CATALOG
        if shared_names <= {parameter.name.casefold() for parameter in definition.parameters}
    )
    return settings.with_family_key(next(matching_keys, AUTOMATIC_KEY))


def apply_arguments(project: Project, options: Namespace) -> Project:
    """Return `project` with the group settings in `options`. `--by none` disables the detection of groups."""
    group_by = () if [name.casefold() for name in options.by or ()] == ["none"] else options.by
    require(project.sources or not group_by, "--by needs a data file.")
    grouping = with_overrides(
        project.grouping,
        group_by=group_by,
        use_common_form=options.same_form,
        shared_parameters=options.share,
        reference_group=options.reference,
    )
    return replace(project, grouping=grouping, model=_apply_implied_family(project.model, options))
