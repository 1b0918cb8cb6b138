"""Model selection and the final fit, as one pure function of the observations and the settings."""

from dataclasses import dataclass

from engine.inference.final_fit import fit_final_model
from engine.inference.result import FitResult
from engine.model_selection.degree_sweep import DegreeSweep, sweep_degrees
from engine.model_selection.model_comparison import SelectedModel
from engine.model_selection.selection import select_model
from engine.model_selection.settings import FitSettings
from engine.splits.split_dataset import SplitDataset
from engine.steps import StepCache, StepRunner


@dataclass(frozen=True)
class DatasetFit:
    """The result of `fit_dataset`. It holds only plain values, and can be pickled."""

    degree_sweep: DegreeSweep | None
    """None if `FitSettings.warm_start` made cross-validation unnecessary."""
    selected_model: SelectedModel
    result: FitResult
    """The final model, from which predictions and their intervals are computed."""

    @property
    def is_max_degree_selected(self) -> bool:
        """Whether the model is a polynomial that was still improving at the end of the sweep."""
        return bool(self.degree_sweep and self.degree_sweep.is_truncated_at(self.selected_model.family))


def fit_dataset(observations: SplitDataset, settings: FitSettings, run_step: StepRunner | None = None) -> DatasetFit:
    """Select a model and its noise model on the development set, and fit it with its uncertainty.

    Args:
        observations: The dataset and its split. The responses of its test rows have no influence on the selection.
        settings: What the user specified. Everything else is estimated from the data.
        run_step: Runs each costly step. The window passes one that keeps results between calls and can be cancelled.
    """
    run_step = run_step or StepCache()
    # 1. Estimate the noise, cross-validate polynomials of every degree under it, and select a degree.
    degree_sweep = None if settings.warm_start else sweep_degrees(observations, settings, run_step)
    # 2. Score the other families on the same folds, and select one model.
    selected_model = select_model(observations, settings, degree_sweep, run_step)
    # 3. Refit that model on the rows that `settings.refit_on` names, and estimate its covariance.
    result = fit_final_model(observations, settings, degree_sweep, selected_model, run_step)
    return DatasetFit(degree_sweep, selected_model, result)
