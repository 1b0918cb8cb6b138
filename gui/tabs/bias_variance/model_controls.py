"""The controls that select the model family and the complexity that the Bias–variance tab shows."""

from functools import partial

import numpy as np

from engine import pipeline
from engine.plotting.hit_test import HitResult
from engine.presentation.model_selection.axes import build_complexity_axis
from gui.bindings import LatestResult
from gui.controller import PRIORITY_IDLE, PRIORITY_MEDIUM, Controller
from gui.controls.complexity_slider import ComplexitySlider
from gui.widgets.form_panel import FormPanel
from gui.widgets.inputs import ComboBox


def _view_complexity(controller: Controller, complexity_index: int) -> None:
    """Show `complexity_index`. For the polynomial it is the degree, which the Degree sweep tab shows too."""
    field_name = "complexity_index" if controller.get_result(pipeline.get_viewed_candidate) else "degree"
    controller.update_view(**{field_name: complexity_index})


def view_picked_complexity(controller: Controller, hit: HitResult) -> None:
    """Show the complexity that is nearest to a click on the complexity axis."""
    if fit_path := controller.get_result(pipeline.get_viewed_fit_path):
        _, positions = build_complexity_axis(fit_path)
        nearest_index = int(np.abs(positions - hit.x).argmin())
        _view_complexity(controller, fit_path.complexity_indices[nearest_index])


def add_family_selector(controller: Controller, panel: FormPanel) -> None:
    """Add the selector of the family in view. The other families are listed once the model comparison is ready."""
    combo_box = ComboBox("View curve", "Look at any kind of curve. Viewing does not choose it.")
    combo_box.activated.connect(
        lambda _: controller.update_view(candidate_key=combo_box.currentData(), complexity_index=None)
    )
    panel.add_row(combo_box, "View curve")
    comparison = LatestResult(controller, pipeline.get_model_comparison, None, panel, PRIORITY_IDLE)

    def refresh_items(_: object = None) -> None:
        if fit_path := controller.get_result(pipeline.get_viewed_fit_path):
            families = [candidate.family for candidate in comparison.value.candidates] if comparison.value else []
            combo_box.clear()
            for family_id, title in {family.id: family.title for family in (*families, fit_path.family)}.items():
                combo_box.addItem(title, family_id)
            combo_box.setCurrentIndex(combo_box.findData(fit_path.family.id))

    controller.subscribe(pipeline.get_viewed_fit_path, refresh_items, panel, PRIORITY_MEDIUM)
    comparison.changed.connect(refresh_items)


def add_complexity_slider(controller: Controller, panel: FormPanel) -> None:
    """Add the slider for the complexity in view. It is hidden for a family that has only one."""
    slider = ComplexitySlider(
        panel,
        "Look at a stiffer or a more flexible fit of this kind.",
        readout_width=panel.fontMetrics().horizontalAdvance("100"),
        on_moved=partial(_view_complexity, controller),
    )

    def refresh_slider(_: object) -> None:
        fit_path = controller.get_result(pipeline.get_viewed_fit_path)
        complexity_index = controller.get_result(pipeline.get_viewed_complexity_index)
        if fit_path and complexity_index is not None:
            is_nested = fit_path.family.capabilities.is_nested
            term_count = None if is_nested else round(fit_path.effective_dof[complexity_index])
            slider.set_complexity(complexity_index, fit_path.complexity_indices, term_count)
            slider.set_visible(len(fit_path.complexity_indices) > 1)

    for node in (pipeline.get_viewed_candidate, pipeline.get_viewed_fit_path, pipeline.get_viewed_complexity_index):
        controller.subscribe(node, refresh_slider, panel, PRIORITY_MEDIUM)
