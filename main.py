"""The entry point of Polysweep, for its window and for the `analyze` command."""

import argparse
import errno
import gc
import io
import os
import sys
from pathlib import Path
lazy import pickle

from engine import __version__
from engine.errors import InputError, require
from engine.threads import limit_blas_threads
lazy from engine.cli import run_analyze_command
lazy from engine.export.report.writer import is_pdf, save_html
lazy from gui.application import run_application
lazy from gui.pdf_writer import save_pdf

GC_THRESHOLD = 200_000
"""Imports create many objects and no garbage. At the default threshold, collection takes a sixth of the startup."""


def _run_window(arguments: list[str]) -> int:
    """Open the main window, and return the exit status when it closes."""
    parser = argparse.ArgumentParser(
        prog="polysweep",
        description="Polysweep: how flexible should my curve be, and how far can I trust it?",
        epilog="'polysweep analyze --help' describes the same analysis with no window.",
    )
    parser.add_argument("file", nargs="?", type=Path, help="a data file or a saved project")
    parser.add_argument("--version", action="version", version=f"Polysweep {__version__}")
    options = parser.parse_args(arguments)
    require(
        sys.platform != "linux" or any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM"))),
        "there is no display to open a window on. 'polysweep analyze' does the analysis without one.",
    )
    return run_application(options.file)


def _save_pickled_report(pickle_path: Path, output_path: Path) -> None:
    """Write a pickled `ReportDocument`, as the child process of `save_report_in_subprocess`."""
    save_report = save_pdf if is_pdf(output_path) else save_html
    save_report(pickle.loads(pickle_path.read_bytes()), output_path)


def _print_output(text: str) -> None:
    """Print `text`. A pipe that its reader has closed, as `head` does, is not an error."""
    try:
        print(text, flush=True)
    except OSError as error:
        # Windows reports a closed pipe as EINVAL.
        require(error.errno in (errno.EPIPE, errno.EINVAL), f"could not write the output: {error.strerror}.")
        # The flush at exit would otherwise raise the same error.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def configure_process() -> None:
    """Set the output encoding, the BLAS thread count and the GC threshold. Call it before numpy is imported."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding=stream.encoding if stream.isatty() else "utf-8", errors="backslashreplace")
    limit_blas_threads()
    gc.set_threshold(GC_THRESHOLD)


def main(arguments: list[str] | None = None) -> int:
    """Run the command in `arguments`, by default `sys.argv[1:]`. Return the exit status, which is 2 for bad input."""
    configure_process()
    try:
        match sys.argv[1:] if arguments is None else arguments:
            case ["analyze", *analyze_arguments]:
                _print_output(run_analyze_command(analyze_arguments))
            case ["--print-report", pickle_path, output_path]:
                _save_pickled_report(Path(pickle_path), Path(output_path))
            case window_arguments:
                return _run_window(window_arguments)
    except (InputError, MemoryError) as error:
        message = str(error) if isinstance(error, InputError) else "there is not enough memory for these data."
        print("polysweep:", *message.splitlines(), file=sys.stderr)
        return 2
    return 0


if __name__ == "__main__":
    sys.exit(main())
