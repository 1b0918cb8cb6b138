"""The seal under random edits of a document, checked against an independent record of every exposed value."""

import os

from engine import pipeline
from engine.data.dataset import Exclusion
from engine.data.transforms.definitions import ConditionFilter
from engine.errors import InputError
from engine.presentation.data.preview import get_table_preview
from engine.splits.splitters import SplitSettings
from tests.support.document_driver import NUMERIC_COLUMNS, TOTAL_TRANSFORM, DocumentDriver

SEED_COUNT = int(os.environ.get("POLYSWEEP_FUZZ", 250)) // 10
ACTIONS_PER_SEED = 12
# The default is listed twice to double its probability. 500 folds are invalid.
SPLITS = [
    SplitSettings(),
    SplitSettings(),
    SplitSettings(seed=1),
    SplitSettings(test_fraction=0),
    SplitSettings(test_fraction=0.1),
    SplitSettings(fold_count=500),
    SplitSettings(fold_count=3),
    SplitSettings(scheme="ordered"),
    SplitSettings(group_column="batch", test_fraction=0.2),
]
TRANSFORM_SEQUENCES = [(), (TOTAL_TRANSFORM,), (ConditionFilter("a > 150000"),), (ConditionFilter("a < 400000"),)]


def collect_exposed_values(evaluator):
    """Return every number that is displayed in the table preview, fitted, scored or used as a reading."""
    values = set()
    if not isinstance(preview := evaluator.get_outcome(get_table_preview), InputError):
        values.update(
            value
            for column_index, column in enumerate(preview.table.columns)
            if column.kind == "number"
            for row_index, value in enumerate(column.values)
            if preview.format_cell(row_index, column_index) != "sealed"
        )
    if not isinstance(fit_result := evaluator.get_outcome(pipeline.get_fit_result), InputError):
        used_observations = [evaluator.get(pipeline.get_folded_observations).observations, fit_result.observations]
        if evaluator.get(pipeline.get_polynomial_test_scores):
            used_observations.append(evaluator.get(pipeline.get_dataset).observations)
        for observations in used_observations:
            values.update(observations.x[0], observations.y)
    if not isinstance(readings := evaluator.get_outcome(pipeline.get_readings), InputError):
        values.update(readings)
    return values


def get_model_identity(evaluator):
    """Return what determines the scored model: its columns, its degree and the responses that it was fitted to."""
    return (
        evaluator.get(pipeline.get_column_settings),
        evaluator.get(pipeline.get_selected_degree),
        frozenset(evaluator.get(pipeline.get_folded_observations).observations.y),
    )


def apply_random_file_edit(driver):
    edits = [
        driver.rng.shuffle,
        lambda lines: lines.insert(9, ""),
        lambda lines: lines.extend(driver.generate_lines(1)),
        list.pop,
    ]
    driver.rng.choice(edits)(driver.lines)
    driver.reload_file()


def apply_random_action(driver):
    rng = driver.rng
    weighted_actions = [
        (4, lambda: driver.select_columns(*rng.sample([*NUMERIC_COLUMNS, "total"], 2))),
        (1.5, lambda: driver.edit_project(split=rng.choice(SPLITS))),
        (2, lambda: driver.edit_project(transforms=rng.choice(TRANSFORM_SEQUENCES))),
        (1, lambda: driver.edit_project(exclusions=(Exclusion(rng.randrange(2, 70), "odd"),))),
        (1, lambda: driver.edit_project(inverse_query=driver.make_file_query())),
        (1, lambda: driver.get_status() != "failed" and driver.open_test_set()),
        (3, driver.document.undo),
        (1, driver.document.redo),
        (2, lambda: apply_random_file_edit(driver)),
        (1, driver.load_file),
        (0.5, driver.reopen_project),
    ]
    weights, actions = zip(*weighted_actions, strict=True)
    (action,) = rng.choices(actions, weights)
    action()


def test_sealed_responses_are_never_exposed(tmp_path):
    statuses = []
    for seed in range(SEED_COUNT):
        driver = DocumentDriver(tmp_path, seed=seed)
        previously_exposed = set()
        model_by_test_set = {}
        for _ in range(ACTIONS_PER_SEED):
            evaluator = driver.make_evaluator()
            status = driver.get_status()
            currently_exposed = collect_exposed_values(evaluator)
            if status == "sealed":
                assert driver.get_test_responses().isdisjoint(previously_exposed | currently_exposed), seed
            elif status == "opened":
                # An opened test set was unexposed until it was first scored, and scores only one model.
                test_responses = driver.get_test_responses()
                assert test_responses in model_by_test_set or test_responses.isdisjoint(previously_exposed), seed
                model_identity = get_model_identity(evaluator)
                assert model_by_test_set.setdefault(test_responses, model_identity) == model_identity, seed
            previously_exposed |= currently_exposed
            statuses.append(status)
            apply_random_action(driver)
    assert set(statuses) == {"sealed", "redrawn", "opened", "spent", "failed", None}
    assert statuses.count("sealed") > len(statuses) / 3
