"""Commands that open data, projects and examples, and that save the project."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from PySide6.QtCore import QSettings
from PySide6.QtWidgets import QWidget

from engine.data.readers import DEFAULT_READ_OPTIONS
from engine.data.source import DataSource, iterate_sources, load_file_source, load_text_source
from engine.data.table import AmbiguousInputError, ReadOptions
from engine.errors import InputError
from engine.progress import Job
from engine.project.archive import PROJECT_SUFFIX, SavedProject, is_project_file, open_project
from engine.project.data_files import DATA_SUFFIXES, apply_method, has_same_columns, read_sources
from engine.project.examples import Example
from engine.settings.project import Project
from engine.test_set.exposure_log import ExposureLog
from gui.controller import Controller, Notification
from gui.dialogs.standard_dialogs import (
    StandardButton,
    ask_question,
    prompt_directory,
    prompt_labeled_choice,
    prompt_open_path,
    prompt_open_paths,
    prompt_save_path,
    save_last_directory,
)

type Reader[T] = Callable[[ReadOptions], Job[T]]
"""Starts a job that reads data with the given options. It is called again if the user resolves an ambiguity."""

MAX_RECENT_FILES = 10
DATA_FILE_PATTERNS = " ".join(f"*{suffix}" for suffix in DATA_SUFFIXES)
RESELECTION_NOTIFICATION = Notification(
    "This project does not hold the model that was selected when it was saved, so what it left automatic was "
    "selected again. Saving will keep this model."
)


def get_recent_files() -> list[Path]:
    """Return the recently opened or saved paths, newest first."""
    return [Path(line) for line in str(QSettings().value("recent", "")).splitlines()]


def _add_recent_file(path: Path) -> None:
    distinct_paths = list(dict.fromkeys(map(str, [path.resolve(), *get_recent_files()])))
    QSettings().setValue("recent", "\n".join(distinct_paths[:MAX_RECENT_FILES]))
    save_last_directory(path.resolve().parent)


def create_ambiguity_notification(
    error: AmbiguousInputError, read_again: Callable[[ReadOptions], object]
) -> Notification:
    """Return a notification with a button for each resolution of `error`, which passes its options to `read_again`."""
    actions = ((answer.label, partial(read_again, answer.read_options)) for answer in error.ambiguity.resolutions)
    return Notification(str(error), tuple(actions))


def submit_read[T](
    controller: Controller,
    read: Reader[T],
    on_success: Callable[[T], object],
    options: ReadOptions = DEFAULT_READ_OPTIONS,
    status_text: str = "Reading",
) -> None:
    """Run `read(options)` in place of any pending read, and pass its result to `on_success`.

    If the input is ambiguous, ask the user how to interpret it, and read it again with the answer.
    """

    def handle_error(error: Exception) -> None:
        if isinstance(error, AmbiguousInputError):
            controller.set_notification(
                create_ambiguity_notification(error, partial(submit_read, controller, read, on_success))
            )
        else:
            controller.report_error(error)

    controller.read_executor.cancel_all()
    controller.read_executor.submit(status_text, lambda task: task.run_job(read(options)), on_success, handle_error)


def reload_sources(controller: Controller, options: ReadOptions | None = None) -> None:
    """Read every source again and keep the settings. With `options`, read only the main data, using those options."""
    project, apply_reloaded_sources = controller.project, controller.document.apply_reloaded_sources
    sources = [source for source in (project.sources if options else iterate_sources(project)) if source.can_reload]
    if not sources:
        controller.report_error(InputError("These data did not come from a file, so they cannot be read again."))
        return

    def read_again(read_options: ReadOptions) -> Job[tuple[dict[DataSource, DataSource], Project]]:
        new_sources = {}
        for source in sources:
            has_new_options = source in project.sources and (options or read_options != DEFAULT_READ_OPTIONS)
            new_sources[source] = yield from source.reload(read_options if has_new_options else None)
        # Matching thousands of excluded rows to the new table is slow, so it is done on the worker thread too.
        return new_sources, apply_reloaded_sources(project, new_sources)

    def apply_result(result: tuple[dict[DataSource, DataSource], Project]) -> None:
        new_sources, reloaded_project = result
        if controller.project.sources != project.sources:
            return
        previous_exclusion_count = len(controller.project.exclusions)
        # The worker's project is out of date if the user has made an edit in the meantime.
        controller.apply_edit(
            "Read the file again",
            lambda latest: reloaded_project if latest is project else apply_reloaded_sources(latest, new_sources),
        )
        if (lost_count := previous_exclusion_count - len(controller.project.exclusions)) > 0:
            controller.set_notification(
                Notification(f"{lost_count:,} of the excluded rows changed or went, and are excluded no longer.")
            )

    submit_read(controller, read_again, apply_result, options or DEFAULT_READ_OPTIONS)


def prompt_and_read_source(
    controller: Controller,
    parent: QWidget,
    title: str,
    on_success: Callable[[DataSource], object],
    options: ReadOptions = DEFAULT_READ_OPTIONS,
) -> None:
    """Prompt for an auxiliary data file, such as readings to convert or a plate layout, and read it."""
    if path := prompt_open_path(parent, title, f"Data ({DATA_FILE_PATTERNS})"):
        submit_read(controller, partial(load_file_source, path), on_success, options)


def _choose_save_path(controller: Controller, parent: QWidget, *, save_as: bool) -> Path | None:
    """Return the path to save the project to, prompting if necessary, or None if the user cancels."""
    if controller.path and not save_as:
        if not controller.document.is_modified_externally:
            return controller.path
        text = f"{controller.path.name} was saved by another window or program after you opened it."
        labels = {
            StandardButton.Save: "Save under another name…",
            StandardButton.Discard: "Replace it",
            StandardButton.Cancel: "Cancel",
        }
        if (answer := prompt_labeled_choice(parent, text, labels)) != StandardButton.Save:
            return controller.path if answer == StandardButton.Discard else None
    table = controller.project.table
    file_stem = (controller.path or Path(table.name if table else "simulation")).stem
    return prompt_save_path(parent, "Save the project", file_stem, PROJECT_SUFFIX)


def save_document(
    controller: Controller, parent: QWidget, *, save_as: bool = False, on_saved: Callable[[], object] | None = None
) -> None:
    """Save the project on a worker thread, and then call `on_saved`. With `save_as`, always prompt for the path."""
    if not (path := _choose_save_path(controller, parent, save_as=save_as)):
        return
    create_evaluator, start_save = controller.create_evaluator_factory(), controller.document.make_save_job(path)

    def handle_success(_result: None) -> None:
        _add_recent_file(path)
        controller.changed.emit()
        controller.status_message_posted.emit(f"Saved {path.name}.")
        if on_saved:
            on_saved()

    controller.save_executor.submit(
        "Saving", lambda task: task.run_job(start_save(create_evaluator(task))), handle_success
    )


def confirm_unsaved_changes(controller: Controller, parent: QWidget, on_confirmed: Callable[[], object]) -> None:
    """Call `on_confirmed` once any unsaved changes have been saved or discarded, unless the user cancels."""
    controller.commit_requested.emit()
    text = f"Save the changes to {controller.path.name if controller.path else 'this project'}?"
    buttons = StandardButton.Save | StandardButton.Discard | StandardButton.Cancel
    answer = (
        ask_question(parent, text, buttons, StandardButton.Save) if controller.is_modified else StandardButton.Discard
    )
    if answer == StandardButton.Save:
        save_document(controller, parent, on_saved=on_confirmed)
    elif answer == StandardButton.Discard:
        on_confirmed()


def _switch_project(
    controller: Controller,
    parent: QWidget,
    load_project: Callable[[], object],
    notification: Notification | None = None,
) -> None:
    """Confirm any unsaved changes, call `load_project`, and show the new project with an optional `notification`."""

    def load_and_refresh() -> None:
        load_project()
        controller.refresh_ui()
        if not controller.path and any(source.can_reload for source in controller.project.sources):
            controller.data_loaded.emit()
        if notification:
            controller.set_notification(notification)

    confirm_unsaved_changes(controller, parent, load_and_refresh)


def _read_and_switch_project(
    controller: Controller, parent: QWidget, read_project: Reader[Project], load_project: Callable[[Project], object]
) -> None:
    """Read a project and then switch to it, in that order, so that a failed read leaves the current one open."""
    submit_read(
        controller, read_project, lambda project: _switch_project(controller, parent, partial(load_project, project))
    )


def _open_data(controller: Controller, parent: QWidget, read_data: Reader[tuple[DataSource, ...]]) -> None:
    """Switch to a project on new data. It keeps the current settings if the data have the same columns."""
    previous_project = controller.document.project

    def read_project(options: ReadOptions) -> Job[Project]:
        sources = yield from read_data(options)
        if has_same_columns(previous_project, sources):
            return previous_project.apply_to_sources(sources)
        return Project(sources=sources).with_resolved_columns()

    def load_project(project: Project) -> None:
        is_recoverable = not any(source.pasted_text for source in project.sources)
        controller.document.load_project(SavedProject(project, ExposureLog()), is_recoverable=is_recoverable)
        if has_same_columns(previous_project, project.sources):
            controller.status_message_posted.emit(
                "The columns are the same, so the settings were kept. File, New forgets them."
            )

    _read_and_switch_project(controller, parent, read_project, load_project)


def open_paths(controller: Controller, parent: QWidget, paths: Sequence[Path]) -> None:
    """Open one project file, or any number of data files and directories, whose tables are stacked."""

    def switch_to_saved_project(saved: SavedProject) -> None:
        load_project = partial(controller.document.load_project, saved, paths[0].resolve())
        _switch_project(controller, parent, load_project, RESELECTION_NOTIFICATION if saved.is_reselected else None)

    controller.commit_requested.emit()
    if len(paths) == 1 and paths[0].exists():
        _add_recent_file(paths[0])
    if len(paths) == 1 and is_project_file(paths[0]):
        submit_read(controller, lambda _: open_project(paths[0]), switch_to_saved_project, status_text="Opening")
    else:
        _open_data(controller, parent, partial(read_sources, paths))


def prompt_and_open_files(controller: Controller, parent: QWidget) -> None:
    """Prompt for a project file or for data files, and open them."""
    if paths := prompt_open_paths(parent, "Open", f"Data and projects ({DATA_FILE_PATTERNS} *{PROJECT_SUFFIX})"):
        open_paths(controller, parent, paths)


def prompt_and_open_directory(controller: Controller, parent: QWidget) -> None:
    """Prompt for a directory, and open all of its data files."""
    if directory := prompt_directory(parent, "Open every data file in a folder"):
        open_paths(controller, parent, [directory])


def apply_project_settings(controller: Controller, parent: QWidget, *, select_directory: bool = False) -> None:
    """Prompt for a saved project and for new data, and open the data with that project's settings.

    With `select_directory`, the second prompt is for a directory instead of files.
    """
    project_path = prompt_open_path(parent, "The project whose settings to apply", f"Projects (*{PROJECT_SUFFIX})")
    if not project_path:
        return
    title = f"The data to apply {project_path.name} to"
    if select_directory:
        data_paths = [directory] if (directory := prompt_directory(parent, title)) else []
    else:
        data_paths = prompt_open_paths(parent, title, f"Data ({DATA_FILE_PATTERNS})")

    def read_project(options: ReadOptions) -> Job[Project]:
        saved = yield from open_project(project_path)
        return (yield from apply_method(saved.project, data_paths, options))

    def load_project(project: Project) -> None:
        controller.document.load_project(SavedProject(project, ExposureLog()))
        controller.status_message_posted.emit(f"Applied the settings of {project_path.name}.")

    if data_paths:
        _read_and_switch_project(controller, parent, read_project, load_project)


def paste_data(controller: Controller, parent: QWidget, text: str) -> None:
    """Open the table in `text` as new data."""

    def read_text(options: ReadOptions) -> Job[tuple[DataSource, ...]]:
        return ((yield from load_text_source(text, "Pasted data", options)),)

    _open_data(controller, parent, read_text)


def open_example(controller: Controller, parent: QWidget, example: Example, show_tab: Callable[[str], object]) -> None:
    """Open `example` in its own view, and call `show_tab` with the package name of its tab."""

    def load_project(project: Project) -> None:
        controller.document.load_resealed_project(project)
        controller.refresh_ui(example.view)
        show_tab(example.tab)

    _read_and_switch_project(controller, parent, lambda _: example.load(), load_project)


def create_project(controller: Controller, parent: QWidget) -> None:
    """Switch to a new project with the default simulation."""
    controller.read_executor.cancel_all()
    _switch_project(controller, parent, partial(controller.document.load_resealed_project, Project()))
