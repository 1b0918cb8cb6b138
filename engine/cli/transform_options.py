"""The options that transform the table, and the parsing of excluded rows."""

import re
from argparse import ArgumentTypeError, Namespace
from pathlib import Path

from engine.cli.parser import CommandParser
from engine.data.dataset import Exclusion
from engine.data.row_keys import SOURCE_KEY_STRIDE
from engine.data.source import load_file_source
from engine.data.transforms.definitions import (
    ComputeColumn,
    ConditionFilter,
    FillDown,
    StackColumns,
    Transform,
    UnpivotPlate,
)
from engine.data.transforms.plates import reload_as_plate_layout
from engine.data.transforms.runner import order_transforms_by_dependency
from engine.data.user_input import parse_integer
from engine.errors import require
from engine.progress import run_to_completion
from engine.settings.project import Project


def _parse_computed_column(text: str) -> ComputeColumn:
    """Parse NAME=FORMULA of `--column`. NAME may be in backticks, and `==` is not an assignment."""
    pattern = r"\s*(?:`(?P<quoted_name>[^`]+)`|(?P<name>[^=`]*[^=`\s]))\s*=(?!=)(?P<formula>.*\S)\s*"
    if not (match := re.fullmatch(pattern, text, re.DOTALL)):
        raise ArgumentTypeError(f"write NAME=FORMULA, as in ratio=Area/IS, and not “{text[:60]}”")
    return ComputeColumn(match["quoted_name"] or match["name"], match["formula"].strip())


def _parse_condition(text: str) -> ConditionFilter:
    if not text.strip():
        raise ArgumentTypeError("write a condition, as in 'Dose > 0'")
    return ConditionFilter(text.strip())


def add_arguments(parser: CommandParser) -> None:
    """Declare the options for transforms. `--column` and `--where` share one list, which preserves their order."""
    add = parser.add_argument_group(
        "shaping (names with signs go in `backticks`, and text in double quotes)"
    ).add_argument
    add(
        "--column",
        action="append",
        dest="transforms",
        type=_parse_computed_column,
        metavar="NAME=FORMULA",
        help="compute a column",
    )
    add(
        "--where",
        action="append",
        dest="transforms",
        type=_parse_condition,
        metavar="CONDITION",
        help="keep only these rows",
    )
    add("--stack", action="append", metavar="COL", help="put these columns under each other, as Series and Value")
    add("--fill", action="append", type=FillDown, metavar="COL", help="carry values down over empty cells")
    add("--plate", type=Path, metavar="LAYOUT", help="read the file as a plate, whose wells this grid describes")


def parse_exclusion(project: Project, text: str) -> Exclusion:
    """Parse LINE or FILE:LINE of `--exclude`. Raise `InputError` unless it identifies a data row of `project`."""
    path_text, _, line_text = text.rpartition(":")
    file_names = [table.name for table in project.tables]
    require(
        path_text or len(file_names) == 1,
        f"With several files, say which is meant, as in --exclude {file_names[0]}:{line_text}.",
    )
    file_name = Path(path_text).name or file_names[0]
    require(file_names.count(file_name) == 1, f"--exclude {text} must name one of the files: {', '.join(file_names)}.")
    source_index, line_number = file_names.index(file_name), parse_integer(line_text)
    require(
        line_number in project.tables[source_index].line_numbers,
        f"Line {line_number} is not a row of data, so it cannot be excluded.",
    )
    return Exclusion(source_index * SOURCE_KEY_STRIDE + line_number, "on the command line")


def apply_arguments(project: Project, options: Namespace) -> Project:
    """Return `project` with the transforms in `options` added, each after those whose columns it reads."""
    transforms: list[Transform] = [*(options.fill or ()), *(options.transforms or ())]
    if options.plate:
        layout_source = run_to_completion(load_file_source(options.plate))
        transforms.insert(0, UnpivotPlate(run_to_completion(reload_as_plate_layout(layout_source))))
    stack = StackColumns(tuple(options.stack)) if options.stack else None
    if not transforms and not stack:
        return project
    require(project.sources, "Options for shaping need a data file.")
    return project.with_transforms(
        order_transforms_by_dependency(project.tables, project.transforms, transforms, stack)
    )
