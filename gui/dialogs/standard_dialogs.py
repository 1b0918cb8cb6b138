"""File dialogs, which start in the last directory used, and message boxes."""

from collections.abc import Mapping
from functools import reduce
from operator import or_
from pathlib import Path

from PySide6.QtCore import QSettings, Qt
from PySide6.QtWidgets import QFileDialog, QMessageBox, QWidget

StandardButton = QMessageBox.StandardButton


def _get_last_directory() -> str:
    return str(QSettings().value("folder", str(Path.home())))


def save_last_directory(directory: Path) -> None:
    """Make the next file dialog start in `directory`."""
    if directory != Path(_get_last_directory()):
        QSettings().setValue("folder", str(directory))


def _accept_file_name(file_name: str) -> Path | None:
    """Return a dialog's `file_name` as a path and store its directory. Return None if it is empty, as after Cancel."""
    if file_name:
        save_last_directory(Path(file_name).parent)
    return Path(file_name) if file_name else None


def prompt_open_path(parent: QWidget, title: str, name_filter: str) -> Path | None:
    """Prompt for one existing file, and return None on Cancel. `name_filter` has the form "Data (*.csv *.txt)"."""
    file_name, _ = QFileDialog.getOpenFileName(parent, title, _get_last_directory(), f"{name_filter};;All files (*)")
    return _accept_file_name(file_name)


def prompt_open_paths(parent: QWidget, title: str, name_filter: str) -> list[Path]:
    """Prompt for existing files, and return an empty list on Cancel. `name_filter` is as for `prompt_open_path`."""
    file_names, _ = QFileDialog.getOpenFileNames(parent, title, _get_last_directory(), f"{name_filter};;All files (*)")
    return list(filter(None, map(_accept_file_name, file_names)))


def prompt_save_path(parent: QWidget, title: str, file_stem: str, *suffixes: str) -> Path | None:
    """Prompt for a path that ends in one of `suffixes`, and return None on Cancel.

    The suggested name is `file_stem` with the first suffix. The path of an existing file needs the user's confirmation.
    """
    suffix_by_filter = {f"{suffix[1:].upper()} (*{suffix})": suffix for suffix in suffixes}
    default_path = Path(_get_last_directory(), file_stem + suffixes[0])
    file_name, name_filter = QFileDialog.getSaveFileName(parent, title, str(default_path), ";;".join(suffix_by_filter))
    path = _accept_file_name(file_name)
    if not path or path.suffix.lower() in suffixes:
        return path
    # The dialog's own overwrite check covered only the name as it was typed, without this suffix.
    path = path.with_name(path.name + suffix_by_filter.get(name_filter, suffixes[0]))
    return path if not path.exists() or confirm_overwrite(parent, f"{path.name} exists. Replace it?") else None


def prompt_directory(parent: QWidget, title: str) -> Path | None:
    """Prompt for an existing directory, and return None on Cancel."""
    if directory_name := QFileDialog.getExistingDirectory(parent, title, _get_last_directory()):
        save_last_directory(Path(directory_name))
    return Path(directory_name) if directory_name else None


def ask_question(
    parent: QWidget,
    text: str,
    buttons: StandardButton,
    default_button: StandardButton,
    labels: Mapping[StandardButton, str] = frozendict(),
) -> StandardButton:
    """Show a modal message box, and return the button that was clicked. `labels` overrides the text of `buttons`."""
    message_box = QMessageBox(
        QMessageBox.Icon.Warning, "Polysweep", text, buttons, parent, textFormat=Qt.TextFormat.PlainText
    )
    message_box.setDefaultButton(default_button)
    for button, label in labels.items():
        message_box.button(button).setText(label)
    answer = StandardButton(message_box.exec())
    message_box.deleteLater()
    return answer


def prompt_labeled_choice(parent: QWidget, text: str, labels: Mapping[StandardButton, str]) -> StandardButton:
    """Ask a question with a button for each of `labels`, and return the one clicked. The first is the default."""
    return ask_question(parent, text, reduce(or_, labels), next(iter(labels)), labels)


def confirm_overwrite(parent: QWidget, text: str) -> bool:
    """Ask the question `text`, and return whether the user agrees. The default is Cancel."""
    buttons = StandardButton.Yes | StandardButton.Cancel
    return ask_question(parent, text, buttons, StandardButton.Cancel) == StandardButton.Yes
