"""Tables of the bias–variance decomposition, and of the estimators of a mean."""

import numpy as np

from engine import pipeline
from engine.bias_variance.estimators import build_mean_estimators
from engine.graph.node import node
from engine.pipeline.context import Context
from engine.presentation.bias_variance.labels import SQUARED_BIAS_DESCRIPTION, VARIANCE_DESCRIPTION
from engine.presentation.model_selection.tables import build_degree_column
from engine.presentation.result_table import ResultColumn, ResultTable


@node(key="bias_variance_table")
def tabulate_bias_variance(context: Context) -> ResultTable:
    """Tabulate the error components of each candidate of the family in view, and highlight the best candidate."""
    decomposition = pipeline.get_bias_variance(context)
    fit_path, indices = decomposition.fit_path, decomposition.complexity_indices
    columns = [
        build_degree_column(indices)
        if fit_path.family.capabilities.is_nested
        else ResultColumn("Terms", fit_path.effective_dof, "The effective number of parameters.", 3),
        ResultColumn("Bias²", decomposition.squared_bias, SQUARED_BIAS_DESCRIPTION, 3),
        ResultColumn("Variance", decomposition.variance, VARIANCE_DESCRIPTION, 3),
        ResultColumn(
            "Noise", np.full(len(indices), decomposition.noise_variance), "The error that no fit can remove.", 3
        ),
        ResultColumn(
            "Total", decomposition.total_error, "The expected squared error on a fresh label: the sum of the three.", 3
        ),
    ]
    if decomposition.exact_components:
        description = f"From {decomposition.repetition_count:,} repeated fits, so with some Monte Carlo error."
        columns += [
            ResultColumn("Simulated bias²", decomposition.estimated_components.squared_bias, description, 3),
            ResultColumn("Simulated variance", decomposition.estimated_components.variance, description, 3),
        ]
    title = "Bias and variance, estimated" if decomposition.reference_model else "Bias and variance"
    return ResultTable(title, columns, indices.index(decomposition.best_complexity_index))


@node(key="estimator_table")
def tabulate_estimators(context: Context) -> ResultTable:
    """Tabulate the error components of each estimator of the mean, and highlight the lowest MSE."""
    estimators = build_mean_estimators(context.read_project(lambda project: project.population))
    mse_values = [estimator.mse for estimator in estimators]
    columns = [
        ResultColumn("Estimator", [estimator.name for estimator in estimators]),
        ResultColumn("Bias²", [estimator.squared_bias for estimator in estimators]),
        ResultColumn("Variance", [estimator.variance for estimator in estimators]),
        ResultColumn("Total", mse_values),
    ]
    return ResultTable("Estimators of a mean", columns, mse_values.index(min(mse_values)))
