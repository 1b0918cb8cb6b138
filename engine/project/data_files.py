"""From the files and directories that the user names to a project's sources."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from engine import limits
from engine.data.readers import DEFAULT_READ_OPTIONS
from engine.data.source import DataSource, load_file_source
from engine.data.table import AmbiguousInputError, ReadOptions
from engine.errors import InputError, require
from engine.progress import Job, Progress
from engine.project.archive import is_project_file
from engine.settings.project import Project

DATA_SUFFIXES = (".csv", ".tsv", ".txt", ".dat", ".xlsx", ".xlsm", ".xls", ".xlsb", ".ods")


def _list_directory(directory: Path) -> list[Path]:
    """Return the data files in `directory`, without hidden files and the lock files of open Excel workbooks."""
    try:
        paths = [path for path in directory.iterdir() if path.suffix.lower() in DATA_SUFFIXES and path.is_file()]
    except OSError as error:
        raise InputError(f"Cannot list {directory}: {error.strerror}.") from error
    paths = sorted(path for path in paths if not path.name.startswith((".", "~$")))
    require(paths, f"The folder {directory.name or directory} holds no data files ({', '.join(DATA_SUFFIXES)}).")
    return paths


def list_data_files(paths: Sequence[Path]) -> list[Path]:
    """Return each file in `paths`, and each data file of the directories in `paths`, once."""
    files = [file for path in paths for file in (_list_directory(path) if path.is_dir() else [path])]
    files = list({file.resolve(): file for file in files}.values())
    limits.require_at_most(len(files), limits.MAX_FILES, "files")
    for file in files:
        require(not is_project_file(file), f"{file.name} is a project. Open it alone, or choose only data files.")
    return files


def read_sources(
    paths: Sequence[Path], options: ReadOptions = DEFAULT_READ_OPTIONS, required_columns: Sequence[str] = ()
) -> Job[tuple[DataSource, ...]]:
    """Read each data file in `paths`. Of a file with several tables, read the one that has `required_columns`."""
    files, sources = list_data_files(paths), []
    if len(files) == 1:
        return ((yield from load_file_source(files[0], options, required_columns)),)
    for file in files:
        try:
            sources.append((yield from load_file_source(file, options, required_columns)))
        except AmbiguousInputError as error:
            raise AmbiguousInputError(replace(error.ambiguity, message=f"{file.name}: {error}")) from error
        except InputError as error:
            raise InputError(str(error) if file.name in str(error) else f"{file.name}: {error}") from error
        yield Progress(len(sources) / len(files))
    return tuple(sources)


def _get_column_names(source: DataSource) -> set[str]:
    return {column.name.casefold() for column in source.table.columns}


def has_same_columns(project: Project, sources: Sequence[DataSource]) -> bool:
    """Return whether `sources` have the columns of the user's data in `project`, so that its settings suit them."""
    has_user_data = any(source.can_reload for source in project.sources)
    return has_user_data and _get_column_names(project.sources[0]) == _get_column_names(sources[0])


def apply_method(method: Project, paths: Sequence[Path], options: ReadOptions = DEFAULT_READ_OPTIONS) -> Job[Project]:
    """Return the settings of `method` on other files. Its read options apply too, unless they lose its columns."""
    require(method.sources, "That project is a simulation, so it has no settings for a data file.")
    method_source = method.sources[0]
    column_names = [column.name for column in method_source.table.columns]
    overrides = {name: value for name, value in vars(options).items() if value != getattr(DEFAULT_READ_OPTIONS, name)}
    # Where one file's rows end says nothing about another's.
    method_options = replace(replace(method_source.table.requested_options, last_line=None, keep_lines=()), **overrides)
    if method_options != options:
        with suppress(InputError):
            sources = yield from read_sources(paths, method_options, column_names)
            if all(_get_column_names(source) >= _get_column_names(method_source) for source in sources):
                return method.apply_to_sources(sources)
    return method.apply_to_sources((yield from read_sources(paths, options, column_names)))
