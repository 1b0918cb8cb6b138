"""The `.polysweep` file: a zip archive of one JSON document and raw arrays. See docs/project-files.md."""

import json
import os
import zlib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

import numpy as np

from engine import __version__, limits
from engine.data.hashes import compute_digest
from engine.data.source import iterate_sources, map_sources
from engine.data.table import Table
from engine.errors import InputError, require
from engine.files import FileSignature, get_file_signature, require_not_source_file, write_atomically
from engine.progress import Job, Progress
from engine.settings.project import Project
from engine.test_set.access import compute_data_id
from engine.test_set.exposure_log import ExposureLog, build_source_version
lazy from engine.project.migrations import migrate_format_1_record, resolve_format_1_defaults
lazy from engine.project.serialization import Array, from_record, to_record

PROJECT_SUFFIX = ".polysweep"
FORMAT_NAME, FORMAT_VERSION = "polysweep", 3
DOCUMENT_MEMBER = "project.json"
ARRAY_DTYPES = ("f8", "i1", "i2", "i4", "i8")
CHUNK_BYTES = 2**22
DAMAGE_ERRORS = (
    *(BadZipFile, zlib.error, OSError, EOFError),
    *(LookupError, ValueError, TypeError, AttributeError, RuntimeError, OverflowError),
)
"""What reading a damaged archive, and then a malformed document, can raise."""


@dataclass(frozen=True)
class SavedProject:
    """The content of a project file."""

    project: Project
    log: ExposureLog
    file_signature: FileSignature | None = None
    """That of the file that it was read from."""
    is_reselected: bool = False
    """Whether the file left choices automatic without holding their outcome, so that they are made anew."""


def _map_source_paths(project: Project, convert_path: Callable[[str], str]) -> Project:
    return map_sources(project, lambda source: replace(source, path=source.path and convert_path(source.path)))


def _make_relative(source_path: str, directory: Path) -> str:
    """Return a path that survives moving `directory`, and tells a colleague less about this machine."""
    try:
        return Path(os.path.relpath(source_path, directory)).as_posix()
    except ValueError:
        # On Windows, no relative path leads to another drive.
        return source_path


def _compute_selections_digest(project_record: dict[str, Any]) -> str:
    """Return a digest of the stored models, whose indices and array lengths no type check can vouch for."""
    return compute_digest(json.dumps(project_record.get("selections"), sort_keys=True))


def save_project(saved: SavedProject, path: Path) -> Job[None]:
    """Write `saved` to `path`, which keeps its old content unless the new one is complete."""
    for source in iterate_sources(saved.project):
        require_not_source_file(path, source.path)
    project = _map_source_paths(saved.project, lambda source_path: _make_relative(source_path, path.resolve().parent))
    arrays: dict[str, Array] = {}

    def store_array(array: Array) -> str:
        member_name = f"arrays/{len(arrays)}.{array.dtype.str[1:]}"
        arrays[member_name] = np.ascontiguousarray(array, array.dtype.newbyteorder("<"))
        return member_name

    project_record = to_record(project, store_array)
    document = {
        "format": FORMAT_NAME,
        "version": FORMAT_VERSION,
        "written_by": __version__,
        "project": project_record,
        "selections_digest": _compute_selections_digest(project_record),
        "log": to_record(saved.log, store_array),
    }
    text = json.dumps(document, indent=1, allow_nan=False)
    limits.require_at_most(len(text), limits.MAX_PROJECT_TEXT_BYTES, "bytes of text in the project")
    with write_atomically(path) as file, ZipFile(file, "w") as archive:
        archive.writestr(DOCUMENT_MEMBER, text)
        for index, (member_name, array) in enumerate(arrays.items()):
            with archive.open(member_name, "w", force_zip64=True) as member:
                for start in range(0, array.nbytes, CHUNK_BYTES):
                    member.write(array.view(np.uint8)[start : start + CHUNK_BYTES].data)
                    yield Progress((index + start / array.nbytes) / len(arrays))


def _read_document(archive: ZipFile, file_name: str) -> Any:
    byte_count = archive.getinfo(DOCUMENT_MEMBER).file_size
    limits.require_at_most(byte_count, limits.MAX_PROJECT_TEXT_BYTES, f"bytes of text in {file_name}")
    with archive.open(DOCUMENT_MEMBER) as member:
        document = json.loads(member.read(byte_count))
    if document["format"] != FORMAT_NAME or document["version"] < 1:
        raise ValueError("it names another format")
    require(
        document["version"] <= FORMAT_VERSION,
        f"{file_name} was saved by a newer Polysweep (format {document['version']}). Update to open it.",
    )
    return document


def _read_arrays(archive: ZipFile, file_name: str) -> Job[dict[str, Array]]:
    members = [member for member in archive.infolist() if member.filename.startswith("arrays/")]
    byte_count = sum(member.file_size for member in members)
    limits.require_at_most(byte_count, limits.MAX_PROJECT_ARRAY_BYTES, f"bytes of data in {file_name}")
    arrays = {}
    for index, member in enumerate(members):
        dtype = np.dtype("<" + ARRAY_DTYPES[ARRAY_DTYPES.index(member.filename[-2:])])
        limits.require_at_most(member.file_size // dtype.itemsize, limits.MAX_ROWS, f"rows in {file_name}")
        buffer = np.empty(member.file_size, np.uint8)
        with archive.open(member) as file:
            for start in range(0, len(buffer), CHUNK_BYTES):
                buffer[start : start + CHUNK_BYTES] = np.frombuffer(file.read(CHUNK_BYTES), np.uint8)
                yield Progress((index + start / len(buffer)) / len(members))
        arrays[member.filename] = buffer.view(dtype).astype(dtype.newbyteorder("="), copy=False)
    return arrays


def _validate_table(table: Table) -> None:
    limits.require_table_size(table.row_count, len(table.columns))
    if len({column.name for column in table.columns}) < max(len(table.columns), 1):
        raise ValueError("columns are missing or share a name")
    for column in table.columns:
        if len(column.values) != table.row_count:
            raise ValueError("the columns differ in length")
        if column.kind == "text" and ((column.values < 0) | (column.values >= len(column.labels))).any():
            raise ValueError("a text column refers to a label that it lacks")


def _validate_project(project: Project) -> None:
    for source in iterate_sources(project):
        _validate_table(source.table)
    if project.saved_draws and project.saved_draws.table:
        _validate_table(project.saved_draws.table)
    if not all(0 <= exclusion.row_key <= np.iinfo(np.int64).max for exclusion in project.exclusions):
        raise ValueError("an exclusion names no row")


def _read_archive(archive: ZipFile, file_name: str) -> Job[SavedProject]:
    document = _read_document(archive, file_name)
    arrays = yield from _read_arrays(archive, file_name)
    version, record = document["version"], dict(document["project"])
    has_selections = document.get("selections_digest") == _compute_selections_digest(record)
    if not has_selections:
        record.pop("selections", None)
    project = from_record(Project, migrate_format_1_record(record) if version == 1 else record, arrays)
    log = from_record(ExposureLog, document["log"], arrays)
    _validate_project(project)
    if version == 1:
        project, log = resolve_format_1_defaults(project, log, record)
    versions = (build_source_version(compute_data_id(project.tables), project.tables),) if project.sources else ()
    # Format 1 had only textbook rules, which its migration states.
    is_reselected = version > 1 and not has_selections and project.has_automatic_choices
    return SavedProject(project, replace(log, recent_versions=versions), is_reselected=is_reselected)


def is_project_file(path: Path) -> bool:
    """Return whether `path` has the project suffix, or is a project under another name."""
    with suppress(OSError, BadZipFile):
        if path.suffix.lower() != PROJECT_SUFFIX and path.is_file():
            with ZipFile(path) as archive:
                return DOCUMENT_MEMBER in archive.namelist()
    return path.suffix.lower() == PROJECT_SUFFIX


def open_project(path: Path) -> Job[SavedProject]:
    """Read a project file of any format version. Raise `InputError` if it is missing, damaged, too new or too large."""
    signature = get_file_signature(path)
    try:
        with ZipFile(path) as archive:
            saved = yield from _read_archive(archive, path.name)
    except InputError:
        raise
    except (FileNotFoundError, PermissionError, IsADirectoryError) as error:
        raise InputError(f"Could not open {path}: {error.strerror}.") from error
    except DAMAGE_ERRORS as error:
        raise InputError(f"{path.name} is damaged, or is not a Polysweep project ({error}).") from error
    directory = path.resolve().parent
    project = _map_source_paths(saved.project, lambda source_path: os.path.normpath(directory / source_path))
    return replace(saved, project=project, file_signature=signature)
