"""Start-up workarounds for threading problems in BLAS and matplotlib."""

import ctypes
import os
import sys
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path


def limit_blas_threads() -> None:
    """Restrict BLAS to one thread. Call this before numpy is imported.

    BLAS threads busy-wait for each other, so on a loaded machine two threads are many times slower than one. The
    limit is set in the environment, so it also applies to scipy's BLAS and to child processes.
    """
    for variable_name in ("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"):
        os.environ[variable_name] = "1"


def preload_font_library() -> None:
    """Load matplotlib's ft2font DLL on Windows, to prevent a deadlock. Call this before any other thread starts.

    The DLL acquires the GIL while Windows holds the loader lock. If a worker thread imports it while the GUI thread
    holds the GIL and needs the loader lock (to start a timer or a thread), both threads block forever. Preloading
    imports no Python module and takes a few milliseconds.
    """
    if sys.platform == "win32" and (spec := find_spec("matplotlib")) and spec.origin:
        for library_path in Path(spec.origin).parent.glob("ft2font*.pyd"):
            with suppress(OSError):
                ctypes.WinDLL(str(library_path))
