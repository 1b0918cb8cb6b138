"""Tables with their origin, and traversal of the data sources in a project's settings."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, fields, is_dataclass, replace
from pathlib import Path
from typing import Any, cast

from engine.data.readers import DEFAULT_READ_OPTIONS, read_file, read_text
from engine.data.table import ReadOptions, Table
from engine.progress import Job


@dataclass(frozen=True)
class DataSource:
    """A table with the file or text that it was read from. A built-in example has neither.

    Every `DataSource` in a project's settings, at any depth, is saved and reloaded with the project.
    """

    table: Table
    path: str | None = None
    """The absolute path of the file."""
    pasted_text: str | None = None

    @property
    def can_reload(self) -> bool:
        """Whether there is a file or a text to read again."""
        return bool(self.path or self.pasted_text)

    def reload(self, options: ReadOptions | None = None) -> Job[DataSource]:
        """Read the source again with `options`, by default the last requested. Return `self` unless `can_reload`."""
        options = options or self.table.requested_options
        if self.path:
            return (yield from load_file_source(Path(self.path), options))
        if self.pasted_text:
            return (yield from load_text_source(self.pasted_text, self.table.name, options))
        return self


def load_file_source(
    path: Path, options: ReadOptions = DEFAULT_READ_OPTIONS, requested_columns: Sequence[str] = ()
) -> Job[DataSource]:
    """Read the file at `path`. Unless `options` selects a table, read the one with the most `requested_columns`."""
    table = yield from read_file(path, options, requested_columns)
    return DataSource(table, path=str(path.resolve()))


def load_text_source(text: str, name: str, options: ReadOptions = DEFAULT_READ_OPTIONS) -> Job[DataSource]:
    """Read the pasted `text` as a table named `name`."""
    table = yield from read_text(text, name, options)
    return DataSource(table, pasted_text=text)


def iterate_sources(settings: Any) -> Iterator[DataSource]:
    """Yield every `DataSource` in `settings`, a tree of dataclasses and tuples."""
    if isinstance(settings, DataSource):
        yield settings
    elif isinstance(settings, tuple):
        for item in settings:
            yield from iterate_sources(item)
    elif is_dataclass(settings) and not isinstance(settings, Table):
        for field in fields(settings):
            yield from iterate_sources(getattr(settings, field.name))


def map_sources[T](settings: T, update_source: Callable[[DataSource], DataSource]) -> T:
    """Return `settings` with `update_source` applied to every `DataSource`. Subtrees without one are not copied."""
    if not any(iterate_sources(settings)):
        return settings
    if isinstance(settings, DataSource):
        return cast(T, update_source(settings))
    if isinstance(settings, tuple):
        return cast(T, tuple(map_sources(item, update_source) for item in settings))
    instance: Any = settings
    changes = {field.name: map_sources(getattr(instance, field.name), update_source) for field in fields(instance)}
    return cast(T, replace(instance, **changes))
