"""Output about calibration: inverse predictions, a lab run's samples and acceptance, and the detection limits."""

from engine import pipeline
from engine.calibration.curve import has_ratio_scale_x
from engine.calibration.settings import CRITERIA_PRESET_NAMES
from engine.cli.output.formats import JsonObject, TextBlock, build_json_rows
from engine.data.sample_types import SAMPLE_TYPES
from engine.errors import InputError
from engine.pipeline.context import Evaluator
from engine.presentation.calibration import summaries, tables
from engine.presentation.result_table import ResultTable


def _find_inversion_error(evaluator: Evaluator) -> InputError | None:
    """Return why the model cannot be inverted, such as that it is flat. The other results are printed either way."""
    outcome = evaluator.get_outcome(pipeline.get_inversion_grid)
    return outcome if isinstance(outcome, InputError) else None


def _build_inverses_json(evaluator: Evaluator) -> list[JsonObject]:
    """Return each reading with its solutions, of which it can have none or several."""
    inverse = pipeline.get_inverse_predictions(evaluator)
    readings: list[JsonObject] = [{"y": y, "solutions": []} for y in pipeline.get_readings(evaluator).tolist()]
    solutions = build_json_rows(
        x=inverse.x, low=inverse.lower, high=inverse.upper, extrapolated=inverse.is_extrapolated
    )
    for reading_index, solution in zip(inverse.reading_indices, solutions, strict=True):
        readings[reading_index]["solutions"].append(solution)
    return readings


def _build_samples_json(evaluator: Evaluator) -> list[JsonObject]:
    samples = pipeline.get_samples(evaluator)
    sample_table, back_calculation = samples.sample_table, samples.back_calculation
    return build_json_rows(
        line=pipeline.get_dataset(evaluator).table.line_numbers[sample_table.row_indices],
        name=[name or None for name in sample_table.row_names.tolist()],
        type=[SAMPLE_TYPES[type_index] for type_index in sample_table.sample_type.tolist()],
        x=back_calculation.x,
        low=back_calculation.lower,
        high=back_calculation.upper,
        result=samples.dilution_corrected_x,
        accuracy=100 * samples.accuracy,
        flag=[flag or None for flag in pipeline.get_sample_flags(evaluator).tolist()],
        y=sample_table.reading,
        nominal=sample_table.nominal,
        dilution=sample_table.dilution,
    )


def _build_replicates_json(evaluator: Evaluator) -> list[JsonObject]:
    means, sample_table = pipeline.get_replicate_means(evaluator), pipeline.get_sample_entries(evaluator)
    dilution = sample_table.dilution[means.first_row_indices]
    return build_json_rows(
        name=sample_table.row_names[means.first_row_indices],
        count=means.x_statistics.count,
        result=means.x_statistics.mean * dilution,
        low=means.lower * dilution,
        high=means.upper * dilution,
        cv=100 * means.x_statistics.cv,
    )


def _build_acceptance_json(evaluator: Evaluator) -> JsonObject | None:
    if not (acceptance := pipeline.get_acceptance(evaluator)):
        return None
    levels = acceptance.levels
    return {
        "passed": acceptance.is_accepted if pipeline.has_verdict(evaluator) else None,
        "description": summaries.summarize_run_acceptance(evaluator),
        "preset": CRITERIA_PRESET_NAMES.get(acceptance.criteria),
        "levels": build_json_rows(
            type=[SAMPLE_TYPES[type_index] for type_index in levels.sample_type.tolist()],
            nominal=levels.nominal,
            accuracy=100 * levels.accuracy.mean,
            cv=100 * levels.accuracy.cv,
            rows=levels.row_count,
            passing=levels.pass_count,
        ),
    }


def _build_detection_limits_json(evaluator: Evaluator) -> JsonObject | None:
    is_applicable = has_ratio_scale_x(pipeline.get_dataset(evaluator)) and not _find_inversion_error(evaluator)
    if not is_applicable or not (limits := pipeline.get_detection_limits(evaluator)):
        return None
    return {
        "critical_reading": limits.critical_reading,
        "decision": limits.decision_limit,
        "detection": limits.detection_limit,
        "quantification": limits.quantification_limit,
        "din_detection": limits.din_detection_limit,
        "din_quantification": limits.din_quantification_limit,
        "ich_detection": limits.ich_detection_limit,
        "ich_quantification": limits.ich_quantification_limit,
    }


def build_calibration_json(evaluator: Evaluator) -> JsonObject:
    """Return the top-level keys about calibration. Those that do not apply are None."""
    has_results = pipeline.has_samples(evaluator) and not _find_inversion_error(evaluator)
    has_replicates = has_results and tables.tabulate_replicate_means(evaluator)
    return {
        "inverses": _build_inverses_json(evaluator) if evaluator.request.project.inverse_query.has_input else None,
        "samples": _build_samples_json(evaluator) if has_results else None,
        "replicates": _build_replicates_json(evaluator) if has_replicates else None,
        "acceptance": _build_acceptance_json(evaluator) if has_results else None,
        "limits": _build_detection_limits_json(evaluator),
    }


def build_calibration_text(evaluator: Evaluator) -> list[TextBlock]:
    """Return the detection limits, preceded for a lab run by its samples and its acceptance."""
    if not pipeline.has_samples(evaluator):
        return []
    if error := _find_inversion_error(evaluator):
        return [f"No sample has a result. {error}"]
    blocks: list[TextBlock] = []
    if is_lab_run := pipeline.get_sample_entries(evaluator).has_non_standard_samples:
        columns = sorted(tables.get_sample_result_columns(evaluator), key=lambda column: column.name == "Flag")
        blocks += [
            summaries.summarize_sample_columns(evaluator),
            ResultTable("Samples", columns),
            tables.tabulate_replicate_means(evaluator),
        ]
    if is_lab_run or pipeline.has_verdict(evaluator):
        blocks += [summaries.summarize_run_acceptance(evaluator), summaries.summarize_run_notes(evaluator)]
    if (limits := pipeline.get_detection_limits(evaluator)) and (is_lab_run or limits.detection_limit > 0):
        blocks.append(summaries.summarize_detection_limits(evaluator))
    return blocks
