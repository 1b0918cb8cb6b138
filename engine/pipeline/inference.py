"""What follows from the final model: its equation, diagnostics and predictions, and fits to compare it with."""

from engine.data.user_input import PredictionQuery, parse_query
from engine.graph.node import node
from engine.inference.diagnostics import ResidualDiagnostics, compute_residual_diagnostics
from engine.inference.final_fit import fit_final_model
from engine.inference.prediction import Predictions, predict_with_intervals
from engine.inference.result import FitResult
from engine.model_selection.candidates import apply_x_scale
from engine.models.base import Equation, FitPath
from engine.pipeline.context import Context
from engine.pipeline.data import get_dataset
from engine.pipeline.fit import get_dataset_fit, get_degree_sweep, get_fit_result, read_final_fit_settings
from engine.pipeline.model_selection import get_selected_candidate
from engine.pipeline.test_set import get_split_dataset, mask_query
from engine.progress import Job


@node
def get_equation(context: Context) -> Equation:
    """Return the final model's equation."""
    return get_fit_result(context).build_equation()


@node(status_text="Examining the residuals")
def get_diagnostics(context: Context) -> Job[ResidualDiagnostics]:
    """Return the final model's residuals and leverages."""
    return compute_residual_diagnostics(get_fit_result(context))


@node
def get_prediction_query(context: Context) -> PredictionQuery:
    """Return the values of x to predict at, without sealed cells."""
    return mask_query(context, context.read_project(lambda project: project.prediction_query))


@node
def get_predictions(context: Context) -> Predictions:
    """Return the predictions that the user requested, with their intervals."""
    dataset = get_dataset(context)
    x = parse_query(get_prediction_query(context), dataset.predictors, dataset.table.resolved_options.date_order)
    return predict_with_intervals(get_fit_result(context), x, context.read_project(lambda project: project.inference))


@node
def get_inlier_fit_result(context: Context) -> FitResult | None:
    """Return the final model that excluding the outliers would give, if there are any."""
    fit = get_dataset_fit(context)
    if not len(fit.selected_model.noise_model.outlier_indices):
        return None
    split_dataset, settings = get_split_dataset(context), read_final_fit_settings(context)
    return fit_final_model(
        split_dataset, settings, fit.degree_sweep, fit.selected_model, context.run_step, exclude_outliers=True
    )


@node
def get_tied_degrees(context: Context) -> tuple[int, ...]:
    """Return the other degrees that validate about as well as the best, if the polynomial is selected."""
    return () if get_selected_candidate(context) else get_degree_sweep(context).tied_degrees


@node(status_text="Fitting the nearly tied degrees")
def get_tied_fit_path(context: Context) -> Job[FitPath]:
    """Return the polynomials up to the highest tied degree, fitted to the final model's rows."""
    polynomials = get_degree_sweep(context).polynomials.with_max_degree(max(get_tied_degrees(context)))
    return apply_x_scale(polynomials, get_dataset(context)).fit(get_fit_result(context).observations)
