"""Writing of the report's file, directly or in a child process.

Rendering figures and laying out pages hold the GIL for long periods, which would stall the window. The child process
also lets `analyze`, which imports no Qt, write a PDF.
"""

import pickle
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from engine.errors import InputError
from engine.export.report.html_elements import ReportDocument
from engine.files import write_atomically
from engine.progress import Job, Progress

MAIN_SCRIPT_PATH = Path(__file__).parents[3] / "main.py"


def is_pdf(path: Path) -> bool:
    """Return whether the suffix of `path` selects PDF. Any other suffix selects HTML."""
    return path.suffix.lower() == ".pdf"


def save_html(report: ReportDocument, path: Path) -> None:
    """Render `report` in this process, and write it to `path` atomically."""
    content = report.to_html().encode(errors="replace")
    with write_atomically(path) as file:
        file.write(content)


def save_report_in_subprocess(report: ReportDocument, path: Path) -> Job[None]:
    """Write `report` to `path` as PDF or HTML. Closing the job kills the child process.

    Raises:
        InputError: If the child process fails. The message includes the last line of its output.
    """
    # With -c or -m, Python would import from the working directory. With a script, it uses the script's directory.
    program = [sys.executable] if getattr(sys, "frozen", False) else [sys.executable, str(MAIN_SCRIPT_PATH)]
    with TemporaryDirectory(ignore_cleanup_errors=True) as directory:
        pickle_path, log_path = Path(directory, "report.pickle"), Path(directory, "log")
        output_path = Path(directory, "report.pdf" if is_pdf(path) else "report.html")
        pickle_path.write_bytes(pickle.dumps(report))
        command = [*program, "--print-report", str(pickle_path), str(output_path)]
        with (
            log_path.open("wb") as log_file,
            subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log_file, stderr=log_file) as process,
        ):
            try:
                while process.poll() is None:
                    yield Progress(0.5)
                    with suppress(subprocess.TimeoutExpired):
                        process.wait(timeout=0.02)
            finally:
                process.kill()
        if process.returncode:
            reason = log_path.read_text("utf-8", "replace").strip().rpartition("\n")[2].removeprefix("polysweep: ")
            raise InputError(f"The report could not be made. {reason}".strip())
        with write_atomically(path) as file:
            file.write(output_path.read_bytes())
