"""Export of figure files: one figure, or all that an analysis has."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from engine import pipeline
from engine.data.transformed_table import make_unique_name
from engine.export.figures.encoder import list_font_families, render_figure
from engine.files import write_atomically
from engine.pipeline.context import Context, Evaluator
from engine.plotting.chart import Chart
from engine.plotting.grid import ChartGrid, resolve_figure_options
from engine.presentation.figures.catalog import iterate_available_charts
from engine.presentation.figures.panels import build_figure_grid
from engine.presentation.file_names import PlotNode
from engine.presentation.groups.plots import ALL_GROUPS_PLOTS
from engine.presentation.inference.plots import plot_final_model
from engine.settings.appearance import FigureOptions

__all__ = ["FigureFile", "iterate_figure_files", "list_font_families", "render_figure", "save_figure"]


def save_figure(figure: Chart | ChartGrid, path: Path, options: FigureOptions) -> None:
    """Render `figure` and write it to `path` atomically."""
    content = render_figure(figure, options)
    with write_atomically(path) as file:
        file.write(content)


@dataclass(frozen=True)
class FigureFile:
    """A figure that is to be exported, and is not yet rendered."""

    stem: str
    figure: Chart | ChartGrid
    options: FigureOptions

    @property
    def file_name(self) -> str:
        """The stem with the extension of the file format."""
        return f"{self.stem}.{self.options.file_format}"

    def save(self, directory: Path) -> Path:
        """Write the file into `directory`, and return its path."""
        save_figure(self.figure, directory / self.file_name, self.options)
        return directory / self.file_name


def _iterate_grouped_charts(evaluator: Evaluator, plots: Sequence[PlotNode]) -> Iterator[tuple[str, Chart]]:
    """Yield the file stem and chart of the plots of all groups together, and then of each group's `plots`.

    With more than `MAX_DETAILED_GROUPS` groups, each gets only the plot of its final model.
    """
    yield from iterate_available_charts(evaluator, ALL_GROUPS_PLOTS)
    groups, group_stems = pipeline.get_fitted_group_names(evaluator), list[str]()
    group_plots = plots if len(groups) <= pipeline.MAX_DETAILED_GROUPS else [plot_final_model]
    for group in groups:
        group_stems.append(make_unique_name(re.sub(r"\W+", "-", group).strip("-")[:60] or "group", group_stems))
        for stem, chart in iterate_available_charts(evaluator.for_group(group), group_plots):
            yield f"{group_stems[-1]}-{stem}", replace(chart, title=f"{group}: {chart.title}")


def iterate_figure_files(
    evaluator: Evaluator,
    plots: Iterable[PlotNode],
    options: FigureOptions,
    override_options: Callable[[FigureOptions], FigureOptions],
) -> Iterator[FigureFile]:
    """Yield a file for each of `plots` that applies to the data, and then for each figure saved in the project.

    Args:
        evaluator: The analysis. In the view of all groups, `plots` are exported for each group.
        plots: The plots to export with `options`.
        options: The format, size and font of `plots`.
        override_options: Maps the options of a saved figure to those that it is exported with.
    """
    iterate_charts = _iterate_grouped_charts if pipeline.is_all_groups_view(evaluator) else iterate_available_charts
    yield from (FigureFile(stem, chart, options) for stem, chart in iterate_charts(evaluator, list(plots)))
    for saved_layout in evaluator.request.project.appearance.figure_layouts:
        layout = replace(saved_layout, options=override_options(saved_layout.options))
        grid = build_figure_grid(Context(evaluator), layout)
        yield FigureFile(layout.file_stem, grid, resolve_figure_options(layout))
