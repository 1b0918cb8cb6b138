"""The table that compares weightings."""

from engine import pipeline
from engine.graph.node import node
from engine.pipeline.context import Context
from engine.presentation.noise.summaries import WEIGHTING_LABELS
from engine.presentation.result_table import ResultColumn, ResultTable


@node(key="weightings_table")
def tabulate_weighting_comparison(context: Context) -> ResultTable:
    """Tabulate the deviance of the final model under each standard weighting, and highlight the one in use."""
    scores, weighting = pipeline.get_weighting_scores(context), pipeline.get_dataset(context).column_settings.weighting
    min_deviance = min(score.deviance for score in scores)
    columns = [
        ResultColumn("Weights", [WEIGHTING_LABELS[score.weighting] for score in scores]),
        ResultColumn(
            "Δ deviance",
            [round(score.deviance - min_deviance, 1) for score in scores],
            "How much worse than the best these weights describe the noise (−2 log REML). Under 6 is slight.",
        ),
    ]
    if pipeline.is_calibration(context):
        description = "The standards' errors in x, summed without their signs. Lower is better."
        columns += [ResultColumn("Σ relative error (%)", [score.total_percent_error for score in scores], description)]
    return ResultTable(
        f"Weightings compared, for {pipeline.get_fit_result(context).model.name}",
        columns,
        next((index for index, score in enumerate(scores) if score.weighting == weighting), None),
    )
