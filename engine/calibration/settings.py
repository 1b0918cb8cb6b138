"""Settings of an analytical run: sample columns, acceptance criteria and the error rate of the detection limits."""

from dataclasses import dataclass

from engine.data.sample_types import SampleTypeOverride
from engine.errors import require


@dataclass(frozen=True, kw_only=True)
class AcceptanceCriteria:
    """Limits that the standards and quality control samples (QCs) of a run must meet.

    All fields except `min_passing_level_count` are fractions. The defaults are those of ICH M10 for chromatography.
    """

    tolerance: float = 0.15
    """Maximum relative deviation of a standard or a QC from its nominal value."""
    lloq_tolerance: float = 0.20
    """Tolerance at the level of the lowest standard, the lower limit of quantification."""
    uloq_tolerance: float = 0.15
    """Tolerance at the level of the highest standard, the upper limit of quantification."""
    max_cv: float = 0.15
    """Maximum coefficient of variation within a level. At the LLOQ and ULOQ it widens as much as the tolerance."""
    min_standard_pass_fraction: float = 0.75
    min_passing_level_count: int = 6
    """Number of standard levels that must pass. A level passes if at least half of its standards do."""
    min_qc_pass_fraction: float = 2 / 3
    min_qc_pass_fraction_per_level: float = 0.5

    def __post_init__(self) -> None:
        tolerances = (self.tolerance, self.lloq_tolerance, self.uloq_tolerance, self.max_cv)
        require(all(0 < tolerance <= 1 for tolerance in tolerances), "A limit must lie above 0 and at most at 100%.")
        fractions = (self.min_standard_pass_fraction, self.min_qc_pass_fraction, self.min_qc_pass_fraction_per_level)
        require(all(0 <= fraction <= 1 for fraction in fractions), "The share that must pass lies between 0 and 100%.")
        require(self.min_passing_level_count >= 0, "The number of levels cannot be negative.")


CHROMATOGRAPHY_CRITERIA = AcceptanceCriteria()
LIGAND_BINDING_CRITERIA = AcceptanceCriteria(tolerance=0.20, lloq_tolerance=0.25, uloq_tolerance=0.25, max_cv=0.20)
CRITERIA_PRESET_NAMES = frozendict(
    {CHROMATOGRAPHY_CRITERIA: "chromatography", LIGAND_BINDING_CRITERIA: "ligand binding"}
)


@dataclass(frozen=True, kw_only=True)
class AssaySettings:
    """User settings of an analytical run.

    A column name of None requests automatic detection, and an empty name disables the column.
    """

    type_column: str | None = None
    name_column: str | None = None
    dilution_column: str | None = None
    sample_type_mappings: tuple[SampleTypeOverride, ...] = ()
    """Sample types that the user has assigned to labels of `type_column`."""
    acceptance_criteria: AcceptanceCriteria | None = None
    """None selects `LIGAND_BINDING_CRITERIA` for a sigmoid model and `CHROMATOGRAPHY_CRITERIA` for any other."""
    alpha: float = 0.05
    """False positive rate at the decision limit, and false negative rate at the detection limit."""
    show_x_residuals: bool = False
    """Whether residuals are also reported in the units of x."""

    def __post_init__(self) -> None:
        require(1e-6 <= self.alpha <= 0.25, "The error rate of the limits must lie between 0.0001% and 25%.")


@dataclass(frozen=True)
class FixedPredictor:
    """A predictor that is fixed at one value during inverse prediction."""

    name: str
    value: str
    """Unparsed user input: a number, a date or a category."""
