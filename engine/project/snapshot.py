"""What a project file holds besides the settings: the random draws, the selected models and the exposure log."""

from dataclasses import replace

from engine import pipeline
from engine.data.simulation import SEED_CHECKSUM_PREFIX
from engine.errors import InputError
from engine.pipeline.context import Evaluator
from engine.project.archive import SavedProject
from engine.settings.project import Project, SavedDraws
from engine.test_set.exposure_log import ExposureLog


def filter_project_log(project: Project, log: ExposureLog) -> ExposureLog:
    """Return the part of `log` that concerns the project's data, and not other files that were open meanwhile."""
    prefix = project.table.checksum if project.table else SEED_CHECKSUM_PREFIX
    return ExposureLog(
        tuple(event for event in log.events if event.data_id.startswith(prefix)),
        tuple(assignment for assignment in log.assignments if assignment.data_id.startswith(prefix)),
    )


def _collect_draws(evaluator: Evaluator) -> SavedDraws:
    project = evaluator.request.project
    if not project.sources:
        table = evaluator.get_outcome(pipeline.get_table)
        return SavedDraws() if isinstance(table, InputError) else SavedDraws(project.simulation, table)
    if isinstance(split := evaluator.get_outcome(pipeline.get_split), InputError):
        return SavedDraws()
    row_digest = evaluator.get(pipeline.get_row_digest)
    return SavedDraws(row_digest=row_digest, split_settings=project.split, split_labels=split.labels_before_exclusion)


def build_saved_project(evaluator: Evaluator, *, select_models: bool = True) -> SavedProject:
    """Return the evaluator's project as it is to be saved. A project that cannot be analyzed is saved too.

    Without `select_models`, no model is selected for the purpose, and the project keeps the selections that it has.
    """
    project = replace(evaluator.request.project, saved_draws=_collect_draws(evaluator))
    if select_models and not isinstance(selections := evaluator.get_outcome(pipeline.get_saved_selections), InputError):
        project = replace(project, saved_selections=selections)
    # These two nodes bring the log up to date.
    evaluator.get_outcome(pipeline.get_row_history)
    evaluator.get_outcome(pipeline.get_exposure_status)
    return SavedProject(project, filter_project_log(project, evaluator.log))
