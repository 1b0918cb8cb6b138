"""The options of combo boxes that select a column or another named item."""

from collections.abc import Callable, Iterable

from engine.data.table import ValueKind
from engine.settings.project import Project
from gui.widgets.forms import Options


def build_name_options(names: Iterable[str], none_text: str = "") -> Options[str | None]:
    """Return an option for each of `names`. If `none_text` is given, it is the text of a first option for None."""
    none_options = [(None, none_text)] if none_text else []
    return [*none_options, *((name, name) for name in names)]


def list_column_names(project: Project, *kinds: ValueKind) -> list[str]:
    """Return the names of the transformed columns of these `kinds`, or of all columns if no kind is given."""
    return [column.name for column in project.transformed_columns if not kinds or column.kind in kinds]


def make_column_options(*kinds: ValueKind, none_text: str = "") -> Callable[[Project], Options[str | None]]:
    """Return a function that lists a project's columns of these `kinds` as options."""
    return lambda project: build_name_options(list_column_names(project, *kinds), none_text)
