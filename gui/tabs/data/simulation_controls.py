"""The Data tab's controls for a simulation."""

from dataclasses import replace
from functools import partial

from PySide6.QtWidgets import QWidget

from engine import pipeline
from engine.data.simulation import PRESET_FORMULAS, NoiseKind, SimulationSettings, Spacing
from engine.settings.project import Project
from gui.actions import export_actions
from gui.bindings import Accessor, ProjectBinding
from gui.controller import Controller
from gui.widgets.converters import FLOAT_CONVERTER, INTEGER_CONVERTER, TEXT_CONVERTER
from gui.widgets.factories import create_box, create_button, create_label
from gui.widgets.form_panel import FormPanel
from gui.widgets.forms import FormBuilder, Options
lazy from engine.export.spreadsheets import convert_table_to_result_table

NOISE_OPTIONS: Options[NoiseKind] = (("gaussian", "Gaussian"), ("heavy", "Heavy-tailed"), ("growing", "Grows with x"))
SPACING_OPTIONS: tuple[tuple[Spacing, str, str], ...] = (
    ("even", "Even", "Evenly spaced training inputs, ends included."),
    ("random", "Random", "Training inputs drawn uniformly."),
)


def _create_range_box(lower_edit: QWidget, upper_edit: QWidget) -> QWidget:
    return create_box(lower_edit, create_label("to", "muted"), upper_edit, is_horizontal=True)


def _add_true_model_controls(form: FormBuilder[SimulationSettings]) -> None:
    form.panel.add_heading("Truth")
    form.add_combo_box(
        "Preset",
        Accessor(
            lambda simulation: simulation.formula,
            lambda simulation, formula: replace(simulation, formula=formula, test_formula=None),
        ),
        "A ready-made true function.",
        [(formula, name) for name, formula in PRESET_FORMULAS.items()],
        if_unlisted=lambda _: "Your own",
    )
    form.add_line_edit(
        "Formula",
        "formula",
        "The true function of x, or of x1, x2, … It can use + − * / ^, sin, exp, log, sqrt, abs and more.",
    )
    range_box = _create_range_box(
        form.create_line_edit("Range from", "x_min", "The lowest input.", FLOAT_CONVERTER),
        form.create_line_edit("Range to", "x_max", "The highest input.", FLOAT_CONVERTER),
    )
    form.add_row(range_box, "Range")
    form.add_line_edit(
        "Noise σ",
        "sigma",
        "The standard deviation of the noise. Its square is the error that no fit can remove.",
        FLOAT_CONVERTER,
    )
    form.add_combo_box(
        "Kind of noise",
        "noise_kind",
        "Heavy tails give outliers (Student's t on 3 degrees of freedom). Growing noise rises sevenfold "
        "across the range.",
        NOISE_OPTIONS,
    )
    form.add_check_box(
        "Weight each row by 1/σ²",
        "is_weighted",
        "Lets the fit trust the precise rows more.",
        visible_if=lambda simulation: simulation.noise_kind == "growing",
    )


def _add_sampling_controls(form: FormBuilder[SimulationSettings]) -> None:
    form.panel.add_heading("Rows")
    form.add_line_edit("Training", "training_row_count", "The rows that every degree is fitted to.", INTEGER_CONVERTER)
    form.add_line_edit("Validation", "validation_row_count", "The rows that choose the degree.", INTEGER_CONVERTER)
    form.add_line_edit(
        "Test", "test_row_count", "The rows that stay sealed until the degree is frozen.", INTEGER_CONVERTER
    )
    spacing_row = form.add_segmented_buttons("Inputs", "spacing", SPACING_OPTIONS)
    form.bind_visibility(lambda simulation: len(simulation.true_function.predictor_names) == 1, spacing_row)
    seed_edit = form.create_line_edit(
        "Seed",
        "seed",
        "The same seed gives the same data. A new seed starts with a sealed test set.",
        INTEGER_CONVERTER,
    )
    next_seed_button = create_button(
        "Next",
        "Draw new data with the next seed.",
        lambda: form.binding.update_value("Seed", lambda simulation: replace(simulation, seed=simulation.seed + 1)),
    )
    form.add_row(create_box((seed_edit, 1), next_seed_button, is_horizontal=True), "Seed")


def _add_distribution_shift_controls(form: FormBuilder[SimulationSettings]) -> None:
    """Add a collapsed section that gives the test rows their own range or true function."""
    section = form.add_collapsible_section(
        "A future unlike the present",
        "Draw the test rows from another range or truth.",
        lambda simulation: simulation.test_formula or simulation.test_x_range != (simulation.x_min, simulation.x_max),
    )
    converter = FLOAT_CONVERTER.to_optional()
    range_box = _create_range_box(
        section.create_line_edit("Test range from", "test_x_min", "The lowest test input.", converter, "same"),
        section.create_line_edit("Test range to", "test_x_max", "The highest test input.", converter, "same"),
    )
    section.add_row(range_box, "Test range")
    section.add_line_edit(
        "Test formula",
        "test_formula",
        "The truth for the test rows, if the process has drifted.",
        TEXT_CONVERTER.to_optional(),
        placeholder="same",
    )


def _export_simulation(controller: Controller, parent: QWidget) -> None:
    create_evaluator = controller.create_evaluator_factory()
    export_actions.export_result_table(
        controller,
        parent,
        "simulation",
        lambda task: convert_table_to_result_table(create_evaluator(task).get(pipeline.get_exported_simulation)),
    )


def add_simulation_controls(controller: Controller, panel: FormPanel) -> None:
    """Add the controls for the true model and the sample sizes, and the button that exports the simulated rows."""
    project_form = FormBuilder(ProjectBinding(controller), panel)
    form = project_form.for_field(Accessor(lambda project: project.simulation, Project.with_simulation))
    _add_true_model_controls(form)
    _add_sampling_controls(form)
    _add_distribution_shift_controls(form)
    panel.add_button(
        "Save the data as CSV…",
        "All the rows, each with its part. Once the test rows are saved, they are no longer sealed.",
        partial(_export_simulation, controller, panel),
    )
