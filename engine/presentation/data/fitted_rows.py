"""The rows that the final model is fitted to, as the noise and inference plots and tables identify them."""

from engine import pipeline
from engine.arrays import IntArray, select_rows
from engine.graph.node import node
from engine.pipeline.context import Context
from engine.presentation.data.scatter import PredictorSlice, build_predictor_slice, should_use_log_x


@node
def get_final_model_slice(context: Context) -> PredictorSlice:
    """Return the slice through the fitted rows along the predictor in view."""
    fit_result = pipeline.get_fit_result(context)
    return build_predictor_slice(context, fit_result.observations, is_log=should_use_log_x(fit_result.model))


def get_fitted_line_numbers(context: Context) -> IntArray:
    """Return the line number of each fitted row in its file."""
    return select_rows(pipeline.get_dataset(context).line_numbers, pipeline.get_fit_result(context).row_mask)


def get_fitted_row_keys(context: Context) -> IntArray | None:
    """Return the key of each fitted row, or None for a simulation, whose rows cannot be excluded."""
    row_keys = select_rows(pipeline.get_dataset(context).row_keys, pipeline.get_fit_result(context).row_mask)
    return None if pipeline.get_simulation(context) else row_keys
