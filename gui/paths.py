"""Locations of the files that the application writes for its own use."""

from pathlib import Path

from PySide6.QtCore import QStandardPaths

LOG_FILE_NAME = "polysweep.log"


def get_app_data_directory() -> Path:
    """Return the per-user directory of the log and the autosave files. It may not exist yet."""
    return Path(QStandardPaths.writableLocation(QStandardPaths.StandardLocation.AppLocalDataLocation))
