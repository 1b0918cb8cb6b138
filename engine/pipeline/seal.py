"""The part of the test set that depends on the selected model: opening it, and its scores."""

from engine.data.hashes import compute_digest
from engine.data.observations import Observations
from engine.graph.node import node
from engine.pipeline.context import Context
from engine.pipeline.exposure import get_row_history
from engine.pipeline.fit import (
    get_noise_model,
    get_selected_model,
    get_specified_settings,
    get_validation_curve,
    get_values_digest,
)
from engine.pipeline.model_selection import get_locked_selection, get_selected_candidate
from engine.pipeline.test_set import get_exposure_status, get_split_dataset, get_split_digest, get_test_set_scope
from engine.progress import Job
from engine.splits.splitters import TEST
from engine.test_set.scores import TestSetScores, score_test_set
from engine.test_set.seal import TestSetSeal, list_model_settings, verify_opened_model
from engine.test_set.status import WITHHELD_STATUSES, TestSetStatus


def _compute_locked_digest(context: Context) -> str:
    selected = get_selected_model(context)
    x_sigma_column, shared_parameters = context.read_project(
        lambda project: (project.columns.x_sigma, project.grouping.shared_parameters)
    )
    model_settings = list_model_settings(selected, get_specified_settings(context), x_sigma_column, shared_parameters)
    return compute_digest(get_values_digest(context), get_split_digest(context), model_settings, selected.fingerprint)


@node
def get_seal(context: Context) -> TestSetSeal:
    """Return the status of the test set, and what opening it would lock."""
    status, scope, selected = get_exposure_status(context), get_test_set_scope(context), get_selected_model(context)
    locked_digest, log = _compute_locked_digest(context) if status else "", get_row_history(context).log
    if status == "opened":
        status = verify_opened_model(scope, log, locked_digest, selected.name, context.emit)
    selection = get_locked_selection(context)
    return TestSetSeal(status, context.accumulated_log, scope, locked_digest, selected.name, selection, context.group)


@node
def get_test_set_status(context: Context) -> TestSetStatus | None:
    """Return the status of the test set. Only one that is open needs the model to be selected first."""
    status = get_exposure_status(context)
    return get_seal(context).status if status == "opened" else status


@node
def get_test_observations(context: Context) -> Observations | None:
    """Return the weighted test rows, or None if there are none or they are withheld."""
    # Reading the status logs a change of model before any score of that model exists.
    if get_test_set_status(context) in (None, *WITHHELD_STATUSES):
        return None
    split_dataset = get_split_dataset(context)
    test_rows = split_dataset.dataset.observations[split_dataset.split.split_labels == TEST]
    return get_noise_model(context).apply_weights(test_rows)


@node(status_text="Scoring the test set")
def get_polynomial_test_scores(context: Context) -> Job[TestSetScores] | None:
    """Return the test error of every degree, once the test set is open."""
    if (test_rows := get_test_observations(context)) is None:
        return None
    return score_test_set(get_validation_curve(context).fit_path, test_rows, get_noise_model(context))


@node(status_text="Scoring the test set")
def get_selected_test_scores(context: Context) -> Job[TestSetScores] | TestSetScores | None:
    """Return the test error along the selected family's path, with the weights that it was validated with."""
    test_rows = get_test_observations(context)
    if test_rows is None or get_selected_candidate(context) is None:
        return get_polynomial_test_scores(context)
    selected = get_selected_model(context)
    return score_test_set(selected.fit_path, test_rows, selected.noise_model)
