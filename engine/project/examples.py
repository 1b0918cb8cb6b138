"""The examples on the menu. resources/examples/README.md says where their data come from."""

from dataclasses import dataclass, field, replace
from typing import Literal

from engine.data.column_settings import ColumnSettings
from engine.data.readers import read_file
from engine.data.simulation import PRESET_FORMULAS, SimulationSettings
from engine.data.source import DataSource
from engine.data.transforms.definitions import ComputeColumn
from engine.model_selection.settings import SelectionSettings
from engine.models.settings import FORMULA_KEY, POLYNOMIAL_KEY, ModelSettings
from engine.progress import Job
from engine.settings.project import Project
from engine.settings.view import BiasVariancePage, SweepPage, View
from engine.splits.splitters import SplitSettings
from resources import RESOURCE_DIRECTORY


@dataclass(frozen=True)
class Example:
    """A project that teaches one lesson."""

    name: str
    lesson: str
    project: Project
    file_name: str = ""
    """Its data in resources/examples. A simulation has none."""
    tab: Literal["model_selection", "bias_variance", "inference", "calibration"] = "model_selection"
    view: View = field(default_factory=View)
    """Together with `tab`, where the lesson is seen."""

    def load(self) -> Job[Project]:
        """Return the project with its data read."""
        project = replace(self.project, note=self.lesson)
        if self.file_name:
            table = yield from read_file(RESOURCE_DIRECTORY / "examples" / self.file_name)
            project = replace(project, sources=(DataSource(table),))
        return project.with_resolved_columns()


# Each simulation has its own seed, because the exposure log identifies a simulation by its seed.
EXAMPLES = (
    Example(
        "Calibration demo",
        "Training error keeps falling, while validation error is lowest at degree 2, which is the truth's.",
        Project(),
        view=View(sweep_page=SweepPage.GALLERY),
    ),
    Example(
        "A line against a quadratic truth",
        "With more rows the line's variance fades, but its bias² stays at 0.09. View degree 2, and the bias is gone.",
        Project(simulation=SimulationSettings(formula="x^2", sigma=0.2, training_row_count=30, seed=21), max_degree=4),
        tab="bias_variance",
        view=View(bias_variance_page=BiasVariancePage.SAMPLE_SIZE, degree=1),
    ),
    Example(
        "A decay: the right shape, or a flexible one",
        "The truth is an exponential, so that curve has no bias and little variance. The hyperbola a / (1 + b x) is "
        "biased, and the polynomial and the spline pay for their freedom in variance.",
        Project(
            simulation=SimulationSettings(
                formula="1 + 4 exp(-1.2x)", sigma=0.2, x_min=0, x_max=5, training_row_count=20, seed=26
            ),
            model=ModelSettings(formula="a / (1 + b x)"),
        ),
        tab="bias_variance",
        view=View(bias_variance_page=BiasVariancePage.FAMILY, candidate_key=FORMULA_KEY),
    ),
    Example(
        "Three predictors",
        "The terms grow from 10 at degree 2 to 56 at degree 5, and the validation error pays for each.",
        Project(
            simulation=SimulationSettings(formula=PRESET_FORMULAS["Three predictors"], training_row_count=120, seed=22),
            max_degree=5,
        ),
        view=View(sweep_page=SweepPage.TABLE),
    ),
    Example(
        "A drifting process",
        "The process changes after validation. Open the test set, and see its error at twice the validation error.",
        Project(
            simulation=SimulationSettings(
                training_row_count=60, test_row_count=400, test_formula="1.3 + 0.6x - 1.5x^2", seed=23
            )
        ),
    ),
    Example(
        "Lung capacity by age (simulated)",
        "Simulated data: 606 children, split 70/30. Other samples would often choose another degree. "
        "Under Final model, extend the curve to age 25 and see the nearly tied degrees part.",
        Project(
            split=SplitSettings(scheme="holdout", validation_fraction=0.3, test_fraction=0),
            model=ModelSettings(family_key=POLYNOMIAL_KEY),
            selection=SelectionSettings(rule="validation"),
        ),
        "lung_capacity_simulated.csv",
        view=View(sweep_page=SweepPage.STABILITY),
    ),
    Example(
        "Weighted calibration with replicates",
        "Simulated data: eight standards in triplicate, with 2% noise. Weights are found unasked; "
        "with none, the standards' errors in x would be several times as large.",
        Project(),
        "calibration_simulated.csv",
        view=View(sweep_page=SweepPage.WEIGHTINGS),
    ),
    Example(
        "A dose–response curve",
        "Simulated data with an EC50 of 12 nM. No polynomial has two plateaus, so the four-parameter logistic "
        "is chosen unasked, and its interval holds the true EC50.",
        Project(),
        "dose_response_simulated.csv",
        tab="inference",
    ),
    Example(
        "An impact that only a spline follows",
        "Simulated data: flat, and then a jolt. The spline keeps the start flat. Click Polynomial in the table "
        "to see the best of those wave where nothing happens.",
        Project(),
        "impact_simulated.csv",
    ),
    Example(
        "A lab run, from areas to results",
        "A simulated LC–MS run, fitted to the ratio of two areas. It passes although one standard fails, and two "
        "samples lie outside the calibrated range.",
        Project(transforms=(ComputeColumn("Ratio", "[Analyte Area] / [IS Area]"),), columns=ColumnSettings(y="Ratio")),
        "lcms_run_simulated.csv",
        tab="calibration",
    ),
    Example(
        "CO₂ at Mauna Loa",
        "Weekly CO₂, 1958–2001 (Keeling and Whorf, Scripps; public domain). The latest years validate, "
        "so see high degrees fail to forecast.",
        Project(split=SplitSettings(scheme="ordered"), model=ModelSettings(family_key=POLYNOMIAL_KEY)),
        "co2_mauna_loa.csv",
        view=View(sweep_page=SweepPage.GALLERY, is_log_scale=True),
    ),
)
