"""The 27 nonlinear regression problems of NIST's Statistical Reference Datasets."""

import json
from dataclasses import dataclass

import numpy as np

from engine.data.observations import Observations

PROBLEM_NAMES = (
    "Bennett5", "BoxBOD", "Chwirut1", "Chwirut2", "DanWood", "ENSO", "Eckerle4", "Gauss1", "Gauss2", "Gauss3", "Hahn1",
    "Kirby2", "Lanczos1", "Lanczos2", "Lanczos3", "MGH09", "MGH10", "MGH17", "Misra1a", "Misra1b", "Misra1c",
    "Misra1d", "Nelson", "Rat42", "Rat43", "Roszman1", "Thurber",
)  # fmt: skip


@dataclass(frozen=True)
class NistProblem:
    """A model and its data, with the certified results. The lists of numbers are ordered as `parameter_names`."""

    formula: str
    predictor_names: list[str]
    observations: Observations
    parameter_names: list[str]
    certified_values: list[float]
    standard_errors: list[float]
    rss: float
    initial_values: list[float]
    """NIST's "Start 1", which is the farther of its two starting points from the solution."""


def load_problem(reference_directory, problem_name):
    """Load one of `PROBLEM_NAMES` from the directory of public reference data."""
    problem_directory = reference_directory / "nist-nonlinear"
    metadata = json.loads((problem_directory / "expected.json").read_text(encoding="utf-8"))[problem_name]
    table = np.genfromtxt(problem_directory / metadata["file"], delimiter=",", names=True)
    predictor_names = [name for name in table.dtype.names if name != "y"]
    x = np.array([table[name] for name in predictor_names])
    y = np.log(table["y"]) if metadata["response"] == "log(y)" else table["y"]
    return NistProblem(
        formula=metadata["formula"],
        predictor_names=predictor_names,
        observations=Observations(x, y),
        parameter_names=metadata["parameters"],
        certified_values=metadata["certified"],
        standard_errors=metadata["standard_deviations"],
        rss=metadata["residual_sum_of_squares"],
        initial_values=metadata["start1"],
    )
