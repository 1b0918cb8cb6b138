"""The state that the Figure tab's controls edit, and its binding to the project."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from itertools import count
from typing import Self

from PySide6.QtCore import QObject, Signal
from PySide6.QtWidgets import QWidget

from engine.export.figures.preview import get_figure_preview
from engine.presentation.figures.panels import build_default_panel, get_panel_group_names
from engine.settings.appearance import FigureLayout, FigurePanel, PlotViewSettings
from engine.settings.project import Project
from gui.bindings import LatestResult, replace_field
from gui.controller import PRIORITY_MEDIUM, Controller
from gui.dialogs.figure_option_controls import FigureOptionsState


def _splice[T](items: tuple[T, ...], index: int, *replacements: T) -> tuple[T, ...]:
    """Return `items` with any number of `replacements` instead of the item at `index`."""
    return (*items[:index], *replacements, *items[index + 1 :])


@dataclass(frozen=True, kw_only=True)
class FigureEditorState(FigureOptionsState):
    """The project's figures, with the selected figure and panel. `options` are those of the selected figure."""

    figures: tuple[FigureLayout, ...]
    figure_index: int = 0
    panel_index: int = 0
    group_names: tuple[str, ...] = ()
    """The groups that a panel can show."""
    zoom_factor: float | None = 1.0
    """The scale of the preview. None fits it to the window."""
    plot_view: PlotViewSettings = field(default_factory=PlotViewSettings)
    """The current view of the other tabs, which a new panel takes over."""

    @property
    def layout(self) -> FigureLayout:
        """The selected figure."""
        return replace(self.figures[self.figure_index], options=self.options)

    @property
    def selected_panel(self) -> FigurePanel:
        """The selected panel of the selected figure."""
        return self.layout.panels[self.panel_index]

    def with_figure_index(self, index: int) -> Self:
        """Return a copy in which the figure at `index` and its first panel are selected."""
        return replace(self, figure_index=index, panel_index=0, options=self.figures[index].options)

    def with_new_figure(self) -> Self:
        """Return a copy with a new, selected figure that has one panel and the first unused name."""
        used_stems = {figure.file_stem for figure in self.figures}
        panels = (build_default_panel((), self.plot_view),)
        candidates = (FigureLayout(name=f"Figure {number}", panels=panels, options=self.options) for number in count(1))
        new_figure = next(figure for figure in candidates if figure.file_stem not in used_stems)
        return replace(self, figures=(*self.figures, new_figure)).with_figure_index(len(self.figures))

    def without_selected_figure(self) -> Self:
        """Return a copy without the selected figure, in which the previous one is selected."""
        figures = _splice(self.figures, self.figure_index)
        return replace(self, figures=figures).with_figure_index(max(self.figure_index - 1, 0))

    def with_layout(self, layout: FigureLayout) -> Self:
        """Return a copy with `layout` as the selected figure."""
        return replace(self, figures=_splice(self.figures, self.figure_index, layout))

    def _with_panels(self, panels: tuple[FigurePanel, ...], panel_index: int) -> Self:
        return replace(self.with_layout(replace(self.layout, panels=panels)), panel_index=panel_index)

    def with_selected_panel(self, *panels: FigurePanel) -> Self:
        """Return a copy with one or more `panels` instead of the selected one."""
        return self._with_panels(_splice(self.layout.panels, self.panel_index, *panels), self.panel_index)

    def with_plot(self, plot_key: str) -> Self:
        """Return a copy in which the selected panel shows the plot with `plot_key`, in the current view."""
        return self.with_selected_panel(replace(self.selected_panel, plot_key=plot_key, view=self.plot_view))

    def with_panel_per_group(self) -> Self:
        """Return a copy in which the selected panel is repeated for each group."""
        return self.with_selected_panel(*(replace(self.selected_panel, group_name=name) for name in self.group_names))

    def without_selected_panel(self) -> Self:
        """Return a copy without the selected panel, in which the previous one is selected."""
        return self._with_panels(_splice(self.layout.panels, self.panel_index), max(self.panel_index - 1, 0))

    def with_new_panel(self) -> Self:
        """Return a copy with a new, selected panel at the end."""
        panels = self.layout.panels
        return self._with_panels((*panels, build_default_panel(panels, self.plot_view)), len(panels))

    def with_panel_moved(self, offset: int) -> Self:
        """Return a copy in which the selected panel is `offset` positions later."""
        panels = list(self.layout.panels)
        panels.insert(self.panel_index + offset, panels.pop(self.panel_index))
        return self._with_panels(tuple(panels), self.panel_index + offset)


class FigureBinding(QObject):
    """Binds a `FigureEditorState`. The project holds the figures, and this object the panel index, zoom and unit."""

    changed = Signal()

    def __init__(self, controller: Controller, page: QWidget) -> None:
        super().__init__(page)
        self._controller = controller
        self._local_state = FigureEditorState(figures=(), options=FigureLayout().options)
        self._preview = LatestResult(controller, get_figure_preview, None, page)
        self._group_names = LatestResult(controller, get_panel_group_names, (), page, PRIORITY_MEDIUM)
        for source in (controller, self._preview, self._group_names):
            source.changed.connect(self.changed)

    def get_value(self) -> FigureEditorState:
        """Return the current state. If the project has no figure, it holds a default one."""
        appearance = self._controller.project.appearance
        plot_view = PlotViewSettings.from_view(self._controller.view)
        layout = appearance.get_figure_layout(self._controller.view.figure_index, plot_view)
        figures = appearance.figure_layouts or (layout,)
        return replace(
            self._local_state,
            figures=figures,
            figure_index=figures.index(layout),
            panel_index=min(self._local_state.panel_index, len(layout.panels) - 1),
            options=layout.options,
            plot_view=plot_view,
            installed_fonts=self._preview.value.font_families if self._preview.value else (),
            group_names=self._group_names.value,
        )

    def update_value(
        self, label: str, edit: Callable[[FigureEditorState], FigureEditorState], merge_id: object = None
    ) -> bool:
        """Apply `edit`, and return whether it was valid. Only a change of the figures enters the undo history."""
        old_state = new_state = self.get_value()

        def edit_project(project: Project) -> Project:
            nonlocal new_state
            edited_state = edit(old_state)
            # This stores the edited `options` in the selected figure.
            new_state = edited_state.with_layout(edited_state.layout)
            if new_state.figures == old_state.figures:
                return project
            return replace_field(project, "appearance.figure_layouts", new_state.figures)

        if not self._controller.apply_edit(f"Change “{label}”", edit_project, merge_id):
            return False
        self._local_state = new_state
        self._controller.update_view(figure_index=new_state.figure_index)
        self.changed.emit()
        return True
