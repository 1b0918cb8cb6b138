"""Atomic file writes, and checks that protect existing files from being overwritten."""

import os
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from secrets import token_hex
from typing import BinaryIO
from zlib import crc32

from engine.errors import InputError, require

FileSignature = tuple[int, int, int]
"""A file's modification time in nanoseconds, size in bytes and inode number."""

TEMPORARY_FILE_PREFIX = ".polysweep-"
MAX_TEMPORARY_FILE_AGE_SECONDS = 3600


def require_not_source_file(output_path: Path, source_path: str | None) -> None:
    """Raise `InputError` if `output_path` and `source_path`, the data file, are the same file."""
    # Compare the names first: `source_path` may come from another user's project and refer to a network share,
    # which must not be accessed.
    if source_path and output_path.resolve().name.casefold() == Path(source_path).name.casefold():
        with suppress(OSError):
            require(
                not output_path.samefile(source_path), f"{output_path.name} is the source data. Choose another name."
            )


def get_file_signature(path: Path) -> FileSignature | None:
    """Return a value that changes whenever the file at `path` is written, or None if the file is inaccessible."""
    with suppress(OSError):
        status = path.stat()
        return status.st_mtime_ns, status.st_size, status.st_ino
    return None


def _remove_stale_temporary_files(directory: Path, target_prefix: str) -> None:
    """Delete the temporary files that interrupted writes left in `directory`.

    Files whose names start with `target_prefix` are always deleted. The others may belong to a write in progress, so
    they are deleted only after `MAX_TEMPORARY_FILE_AGE_SECONDS`.
    """
    for path in directory.glob(f"{TEMPORARY_FILE_PREFIX}*.part"):
        with suppress(OSError):
            if (
                path.name.startswith(target_prefix)
                or time.time() - path.stat().st_mtime > MAX_TEMPORARY_FILE_AGE_SECONDS
            ):
                path.unlink()


@contextmanager
def write_atomically(path: Path) -> Iterator[BinaryIO]:
    """Open a temporary file in the directory of `path`, and rename it to `path` once it is flushed to disk.

    If the write fails, an existing file at `path` is unchanged.

    Raises:
        InputError: If `path` is read-only or not a regular file, or if an `OSError` occurs.
    """
    target_path = path.resolve()
    prefix = f"{TEMPORARY_FILE_PREFIX}{crc32(os.fsencode(target_path.name)):08x}-"
    temporary_path = target_path.with_name(f"{prefix}{token_hex(4)}.part")
    try:
        _remove_stale_temporary_files(target_path.parent, prefix)
        if target_path.exists():
            require(target_path.is_file(), f"{path} is not a file. Choose another name.")
            require(os.access(target_path, os.W_OK), f"{path} is read-only. Choose another name.")
        with temporary_path.open("xb") as file:
            if target_path.exists():
                shutil.copymode(target_path, temporary_path)
            yield file
            file.flush()
            os.fsync(file.fileno())
        temporary_path.replace(target_path)
    except OSError as error:
        raise InputError(f"Could not write {path}: {error.strerror or error}. Nothing was changed.") from error
    finally:
        with suppress(OSError):
            temporary_path.unlink()
