"""The options for reading a data file."""

from argparse import ArgumentTypeError, Namespace
from typing import get_args

from engine.cli.parser import INTEGER, CommandParser, make_argument_type
from engine.data.table import (
    PLATE_GRID_SENTINEL,
    Ambiguity,
    ColumnKindOverride,
    DateOrder,
    LineRange,
    ReadOptions,
    ValueKind,
)
from engine.data.user_input import parse_integer
from engine.project.serialization import to_record

SEPARATOR_ALIASES = frozendict({"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";", "pipe": "|"})


def _parse_column_kind(text: str) -> ColumnKindOverride:
    """Parse COL=KIND of `--kind`."""
    name, _, kind_text = text.rpartition("=")
    for kind in get_args(ValueKind):
        if name and kind == kind_text.strip().lower():
            return ColumnKindOverride(name.strip(), kind)
    raise ArgumentTypeError(f"write {text!r} as COL=number, COL=date or COL=text")


def _parse_line_range(text: str) -> LineRange:
    """Parse N or N-M of `--keep-line`."""
    first_line, _, last_line = text.partition("-")
    return LineRange(parse_integer(first_line), parse_integer(last_line or first_line))


def add_arguments(parser: CommandParser) -> None:
    """Declare the options for reading."""
    add = parser.add_argument_group("reading (each is detected unless given)").add_argument
    add("--sheet", metavar="NAME")
    add("--table", type=INTEGER, metavar="N", help="which table of the file or sheet, from 1")
    add("--stack-tables", action="store_true", help="add the tables with the same header, and a column Table")
    add("--encoding", metavar="NAME", help="such as utf-8, cp1250 or cp932")
    add("--separator", type=lambda text: SEPARATOR_ALIASES.get(text, text), metavar="CHAR", help="or tab, or space")
    add("--decimal", choices=[".", ","], metavar="MARK")
    add("--header-line", type=INTEGER, metavar="N", help="0 for none")
    add("--first-line", type=INTEGER, metavar="N")
    add("--last-line", type=INTEGER, metavar="N")
    add("--date-order", choices=get_args(DateOrder))
    add("--short-header", choices=["left", "right"], help="the end that too few names line up with")
    add("--kind", type=_parse_column_kind, action="append", metavar="COL=KIND", help="number, date or text")
    add(
        "--keep-line",
        type=make_argument_type("line range", _parse_line_range),
        action="append",
        metavar="N[-M]",
        help="bring back as rows",
    )


def build_read_options(options: Namespace) -> ReadOptions:
    """Return the read options in `options`. The reader detects those that are None."""
    return ReadOptions(
        sheet=options.sheet,
        separator=options.separator,
        decimal=options.decimal,
        header_line=options.header_line,
        first_line=options.first_line,
        last_line=options.last_line,
        date_order=options.date_order,
        short_header=options.short_header,
        encoding=options.encoding,
        table=options.table,
        stack_tables=options.stack_tables,
        kinds=tuple(options.kind or ()),
        keep_lines=tuple(options.keep_line or ()),
    )


def list_requested_columns(options: Namespace) -> list[str]:
    """Return the columns that `options` name. Of several tables in a file, the reader selects one that has them."""
    return [
        *(options.x or ()),
        *filter(None, [options.y]),
        *(options.stack or ()),
        *([PLATE_GRID_SENTINEL] if options.plate else []),
    ]


def describe_resolutions(ambiguity: Ambiguity) -> str:
    """Return the alternative options that resolve `ambiguity`, each with its label, joined by "or"."""
    records = [to_record(resolution.read_options) for resolution in ambiguity.resolutions]
    alternatives = []
    for resolution, record in zip(ambiguity.resolutions, records, strict=True):
        # Each of these options is spelled like its file key, with hyphens.
        flags = " ".join(
            f"--{key.replace('_', '-')} {value}"
            for key, value in record.items()
            if value is not None and any(other_record[key] != value for other_record in records)
        )
        alternatives.append(f"{flags} ({resolution.label})")
    return " or ".join(alternatives)
