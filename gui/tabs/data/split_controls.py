"""The Data tab's controls for splitting loaded rows into training, validation and test sets."""

from dataclasses import replace

from engine import pipeline
from engine.settings.project import Project
from engine.splits.splitters import SplitScheme
from gui.bindings import Accessor
from gui.controller import Controller
from gui.widgets.converters import INTEGER_CONVERTER, PERCENT_CONVERTER
from gui.widgets.forms import FormBuilder, Options
from gui.widgets.options import list_column_names, make_column_options

EXPOSURE_WARNING = "Rows that were already shown cannot make a sealed test set."
SPLIT_SCHEME_OPTIONS: Options[SplitScheme] = (
    ("auto", "Automatic"),
    ("holdout", "Holdout"),
    ("kfold", "k-fold"),
    ("loo", "Leave one out"),
    ("ordered", "In order (last rows)"),
    ("roles", "Roles from a column"),
)


def _set_scheme(project: Project, scheme: SplitScheme) -> Project:
    """Set the split scheme. The role column defaults to the first text column, and is cleared for other schemes."""
    role_column = project.split.role_column or next(iter(list_column_names(project, "text")), None)
    split = replace(
        project.split,
        scheme=scheme,
        role_column=role_column if scheme == "roles" else None,
        fold_count=None if scheme == "auto" else project.split.fold_count,
    )
    return replace(project, split=split)


def _add_scheme_controls(form: FormBuilder[Project]) -> None:
    """Add the selector of the scheme, and each scheme's parameters, which are visible only while they apply."""
    form.add_combo_box(
        "Scheme",
        Accessor(lambda project: "roles" if project.split.has_predefined_roles else project.split.scheme, _set_scheme),
        "How rows are held out. Automatic suits the size of the data, and keeps replicates together.",
        SPLIT_SCHEME_OPTIONS,
    )
    form.add_line_edit(
        "Folds",
        "split.fold_count",
        "Each fold is held out in turn.",
        INTEGER_CONVERTER.to_optional(),
        placeholder="10",
        visible_if=lambda project: project.split.scheme == "kfold",
    )
    form.add_line_edit(
        "Validation",
        "split.validation_fraction",
        "The share of the rows that chooses the degree.",
        PERCENT_CONVERTER,
        visible_if=lambda project: project.split.scheme in ("holdout", "ordered"),
    )
    form.add_combo_box(
        "Order by",
        "split.order_column",
        f"The last rows in this order are held out. {EXPOSURE_WARNING}",
        make_column_options("number", "date", none_text="The file's order"),
        visible_if=lambda project: project.split.scheme == "ordered",
    )
    form.add_combo_box(
        "Roles",
        "split.role_column",
        "A column that says train, validation or test for each row.",
        make_column_options("text"),
        visible_if=lambda project: project.split.has_predefined_roles,
    )
    form.add_line_edit(
        "Test",
        "split.test_fraction",
        f"The share that stays sealed until the degree is frozen. 0 means no test set. {EXPOSURE_WARNING}",
        PERCENT_CONVERTER.to_optional(),
        placeholder="automatic",
        visible_if=lambda project: not project.split.has_predefined_roles,
    )


def add_split_controls(controller: Controller, form: FormBuilder[Project]) -> None:
    """Add the controls for the split scheme, and a collapsed section for dependent rows and the seed."""
    form.panel.add_heading("Split")
    _add_scheme_controls(form)
    section = form.add_collapsible_section(
        "More on the split",
        "Keep dependent rows together, or draw another split.",
        lambda project: project.split.group_column or project.split.seed,
    )
    section.add_combo_box(
        "Keep together",
        "split.group_column",
        f"Rows with one value here stay together, such as one patient's or one batch's. {EXPOSURE_WARNING}",
        make_column_options(none_text="None"),
    )
    replicates_box = section.create_check_box(
        "Rows with equal x are replicates",
        "split.has_replicates",
        "Replicates often share an error, so they are held out together. This is detected until you set it.",
    )
    section.add_row(replicates_box)
    # While the setting is None, the check box shows what was detected.
    controller.subscribe(pipeline.get_split, lambda split: replicates_box.setChecked(split.has_replicates), form.panel)
    section.add_line_edit(
        "Seed", "split.seed", f"The same seed gives the same split. {EXPOSURE_WARNING}", INTEGER_CONVERTER
    )
