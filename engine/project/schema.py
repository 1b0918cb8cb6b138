"""The file keys of every persisted dataclass.

In `SCHEMA`, each keyword is a Python field name and its value is the key in the file. Fields and classes can be
renamed freely. Changing a key or a tag requires a new format version and a migration.
"""

from collections.abc import Mapping
from dataclasses import dataclass, fields

from engine.bias_variance.decomposition import ResamplingSettings
from engine.bias_variance.estimators import PopulationSettings
from engine.calibration.settings import AcceptanceCriteria, AssaySettings, FixedPredictor
from engine.data.column_detection import DetectedColumns
from engine.data.column_settings import ColumnSettings
from engine.data.dataset import Exclusion
from engine.data.observations import Observations
from engine.data.sample_types import SampleTypeOverride
from engine.data.simulation import SimulationSettings
from engine.data.source import DataSource
from engine.data.table import (
    Ambiguity,
    AmbiguityResolution,
    Column,
    ColumnKindOverride,
    LineRange,
    ReadOptions,
    SkippedRow,
    Table,
)
from engine.data.transforms.definitions import (
    ComputeColumn,
    ConditionFilter,
    FillDown,
    LabelFilter,
    RangeFilter,
    StackColumns,
    UnpivotPlate,
)
from engine.data.user_input import PredictionQuery
from engine.groups.settings import GroupSettings
from engine.inference.settings import InferenceSettings
from engine.model_selection.settings import SelectionSettings
from engine.model_selection.stored_model import StoredFit, StoredModel
from engine.models.settings import ModelSettings, ParameterConstraint
from engine.noise.model import Autocorrelation, GlsStatistics, NoiseModel
from engine.noise.variance_functions import EffectiveVariance, KnownVariance, PowerVariance, SmoothVariance
from engine.settings.appearance import (
    AppearanceSettings,
    AxisStyle,
    FigureLayout,
    FigureOptions,
    FigurePanel,
    PlotStyle,
    PlotViewSettings,
    SeriesStyle,
)
from engine.settings.project import GroupSelection, Project, SavedDraws, SavedSelection, SelectionLock
from engine.settings.report import ReportSettings
from engine.splits.splitters import SplitSettings
from engine.test_set.exposure import TestAssignment
from engine.test_set.exposure_log import ExposureEvent, ExposureLog, SourceVersion


class SchemaError(Exception):
    """A dataclass and `SCHEMA` disagree. This is a programming error, not a damaged file."""


@dataclass(frozen=True)
class RecordSchema:
    """How one dataclass is written."""

    tag: str | None
    """Identifies the class in a file, if it is a member of a union of dataclasses."""
    file_keys: Mapping[str, str | None]
    """Maps each field name to its key in the file, or to None if the field is not saved."""


def define_record(tag: str | None = None, /, **file_keys: str | None) -> RecordSchema:
    """Return the schema of a class from its `tag` and the file key of each field."""
    return RecordSchema(tag, file_keys)


SCHEMA: Mapping[type, RecordSchema] = {
    Project: define_record(
        simulation="simulation",
        sources="sources",
        transforms="recipe",
        columns="columns",
        exclusions="exclusions",
        split="plan",
        max_degree="top",
        through_origin="through_origin",
        model="shape",
        correlation="correlation",
        selection="choice",
        selection_lock="freezing",
        grouping="grouping",
        group_selections="own_choices",
        resampling="resampling",
        population="population",
        inference="inference",
        prediction_query="predict",
        inverse_query="invert",
        fixed_predictors="held",
        assay="assay",
        appearance="appearance",
        report="reporting",
        note="note",
        saved_draws="drawn",
        saved_selections="selections",
    ),
    SavedSelection: define_record(
        group="group",
        input_digest="input_digest",
        model_settings="model_settings",
        selection_settings="selection_settings",
        stored_model="model",
    ),
    StoredModel: define_record(
        family_id="family",
        complexity_index="complexity",
        noise_model="noise",
        pilot="pilot",
        compared_fits="compared_fits",
        akaike_weights="akaike_weights",
    ),
    StoredFit: define_record(
        family_id="family", complexity_index="complexity", observations="observations", solver_state="solver_state"
    ),
    Observations: define_record(x="x", y="y", explicit_weights="weights"),
    NoiseModel: define_record(
        variance_function="variance_function",
        is_weighted="is_weighted",
        is_estimated="is_estimated",
        pilot_model=None,
        autocorrelation="autocorrelation",
        gls_statistics="gls_statistics",
        outlier_indices="outliers",
    ),
    Autocorrelation: define_record(rho="rho", x_ranks="x_ranks", is_along_x="is_along_x"),
    GlsStatistics: define_record(
        complexity_indices="complexities", rss="rss", row_count="row_count", log_determinant="log_determinant"
    ),
    PowerVariance: define_record(
        "power",
        covariate_index="covariate",
        exponent="exponent",
        noise_floor="floor",
        covariate_scale="scale",
        is_user_specified="is_specified",
    ),
    SmoothVariance: define_record("smooth", covariate_index="covariate", knots="knots", log_variances="log_variances"),
    KnownVariance: define_record("known", observations="observations"),
    EffectiveVariance: define_record(
        "effective", y_variance="y_variance", y_variance_scale="y_scale", x_variance="x_variance", uses_odr="uses_odr"
    ),
    SimulationSettings: define_record(
        formula="formula",
        sigma="sigma",
        noise_kind="noise",
        training_row_count="training",
        validation_row_count="validation",
        test_row_count="test",
        x_min="low",
        x_max="high",
        spacing="spacing",
        seed="seed",
        test_x_min="test_low",
        test_x_max="test_high",
        test_formula="test_formula",
        is_weighted="weighted",
    ),
    DataSource: define_record(table="table", path="path", pasted_text="pasted"),
    Table: define_record(
        name="name",
        checksum="checksum",
        columns="columns",
        line_numbers="lines",
        requested_options="asked",
        resolved_options="understood",
        sheet_names="sheets",
        skipped_rows="skipped",
        notes="notes",
        table_titles="tables",
        same_header_table_numbers="alike",
    ),
    Column: define_record(
        name="name",
        kind="kind",
        values="values",
        unit="unit",
        labels="labels",
        unparsed_cells="unread",
        ambiguity="question",
        file_column_number="place",
        is_hidden="hidden",
    ),
    Ambiguity: define_record(message="text", resolutions="answers"),
    AmbiguityResolution: define_record(label="label", read_options="options"),
    ReadOptions: define_record(
        sheet="sheet",
        separator="separator",
        decimal="decimal",
        header_line="header_line",
        first_line="first_line",
        last_line="last_line",
        date_order="date_order",
        short_header="short_header",
        encoding="encoding",
        table="table",
        stack_tables="stack_tables",
        kinds="kinds",
        keep_lines="keep_lines",
    ),
    ColumnKindOverride: define_record(name="name", kind="kind"),
    LineRange: define_record(first="first", last="last"),
    SkippedRow: define_record(line="line", reason="reason"),
    ComputeColumn: define_record("Compute", name="name", formula="formula"),
    ConditionFilter: define_record("KeepWhere", condition="condition"),
    LabelFilter: define_record("KeepLabels", column="column", labels="labels"),
    RangeFilter: define_record("KeepRange", column="column", low="low", high="high"),
    StackColumns: define_record("Stack", columns="columns"),
    FillDown: define_record("Fill", column="column"),
    UnpivotPlate: define_record("Plate", layout="layout"),
    ColumnSettings: define_record(
        x="x",
        y="y",
        categorical="categories",
        weighting="weighting",
        y_sigma="sigma",
        detected="guess",
        x_sigma="x_sigma",
        x_scale="x_scale",
        y_scale="y_scale",
    ),
    DetectedColumns: define_record(x="x", y="y", explanation="sentence", replicate_columns="replicates"),
    Exclusion: define_record(row_key="line", reason="reason"),
    SplitSettings: define_record(
        scheme="scheme",
        fold_count="folds",
        validation_fraction="validation_fraction",
        test_fraction="test_fraction",
        seed="seed",
        group_column="group",
        role_column="roles",
        order_column="order",
        has_replicates="replicates",
    ),
    ModelSettings: define_record(
        family_key="model",
        formula="formula",
        constraints="constraints",
        extra_family_keys="added",
        is_additive="additive",
        fixed_point="through",
        ecx_percentages="effects",
    ),
    ParameterConstraint: define_record(
        name="name", fixed_value="fixed", initial_value="start", lower_bound="low", upper_bound="high"
    ),
    SelectionSettings: define_record(
        rule="rule", degree="degree", family_id="rival", complexity_index="step", skip_inadmissible="guarded"
    ),
    SelectionLock: define_record(before="before", after="after"),
    GroupSettings: define_record(
        group_by="by", use_common_form="same_form", shared_parameters="shared", reference_group="reference"
    ),
    GroupSelection: define_record(group="group", selection="choice", selection_lock="freezing"),
    ResamplingSettings: define_record(
        repetition_count="repetitions",
        resample_inputs="redraw_inputs",
        selection_repetition_count="fresh_splits",
        selection_bias_row_count="peeked_rows",
    ),
    PopulationSettings: define_record(mean="mean", sigma="sigma", sample_size="size"),
    InferenceSettings: define_record(
        confidence_level="level",
        absolute_sigma="absolute_sigma",
        refit_simulation="refit_simulation",
        reading_count="readings",
        reading_sigma="reading_sigma",
    ),
    PredictionQuery: define_record(text="text", source="source"),
    FixedPredictor: define_record(name="name", value="value"),
    AssaySettings: define_record(
        type_column="type_column",
        name_column="name_column",
        dilution_column="dilution_column",
        sample_type_mappings="meanings",
        acceptance_criteria="criteria",
        alpha="alpha",
        show_x_residuals="x_residuals",
    ),
    SampleTypeOverride: define_record(label="label", sample_type="type"),
    AcceptanceCriteria: define_record(
        tolerance="tolerance",
        lloq_tolerance="at_lowest",
        uloq_tolerance="at_highest",
        max_cv="cv",
        min_standard_pass_fraction="standards",
        min_passing_level_count="levels",
        min_qc_pass_fraction="qcs",
        min_qc_pass_fraction_per_level="qcs_at_each_level",
    ),
    AppearanceSettings: define_record(plot_styles="plots", group_styles="groups", figure_layouts="figures"),
    PlotStyle: define_record(
        plot_key="plot",
        title="title",
        x_axis="x",
        y_axis="y",
        replicate_display="replicates",
        legend_location="legend",
        hidden_series_keys="hidden",
        series_styles="series",
        visible_annotation_keys="labels",
        annotation_corner="label_corner",
    ),
    AxisStyle: define_record(title="title", is_log="log", lower_limit="low", upper_limit="high"),
    SeriesStyle: define_record(
        key="key", is_global="everywhere", label="name", color="colour", marker="marker", line_style="dash"
    ),
    FigureLayout: define_record(
        name="name",
        panels="panels",
        column_count="columns",
        share_x="share_x",
        share_y="share_y",
        panel_label_style="letters",
        options="options",
        has_custom_height="own_height",
    ),
    FigurePanel: define_record(plot_key="plot", group_name="group", has_residual_plot="residuals", view="view"),
    PlotViewSettings: define_record(
        degree="degree",
        candidate_key="rival",
        complexity_index="step",
        metric="metric",
        is_log_scale="log_scale",
        x_axis_predictor="along",
        is_stacked="stacked",
        cursor_position="position",
        extrapolation_percent="extend",
        extrapolation_limit_text="extend_to",
    ),
    FigureOptions: define_record(
        file_format="format",
        width_mm="width_mm",
        height_mm="height_mm",
        dpi="dpi",
        font_family="font",
        font_size="points",
        is_grayscale="greyscale",
        has_title="titled",
    ),
    ReportSettings: define_record(analyst="analyst", notes="notes", optional_sections="extras"),
    SavedDraws: define_record(
        simulation="simulation", table="table", row_digest="rows", split_settings="plan", split_labels="part"
    ),
    ExposureLog: define_record(events="entries", assignments="draws", recent_versions="recent"),
    ExposureEvent: define_record(
        data_id="data",
        kind="kind",
        state_digest="state",
        message="text",
        timestamp="time",
        response_name="response",
        revealed_columns="columns",
        test_row_keys="keys",
        test_rows_checksum="rows",
    ),
    TestAssignment: define_record(data_id="data", split_key="way", row_keys="keys", exposures="side"),
    SourceVersion: define_record(data_id="data", column_names="names", tables="tables"),
}


def get_file_keys(record_class: type) -> Mapping[str, str | None]:
    """Return the file key of each field of `record_class`. Raise SchemaError unless `SCHEMA` lists exactly those."""
    if record_class not in SCHEMA:
        raise SchemaError(f"SCHEMA has no entry for {record_class}.")
    file_keys = SCHEMA[record_class].file_keys
    if mismatched_names := file_keys.keys() ^ {field.name for field in fields(record_class)}:
        raise SchemaError(f"SCHEMA and {record_class} differ in the fields {sorted(mismatched_names)}.")
    return file_keys


def get_tag(record_class: type) -> str:
    """Return the tag of the union member `record_class`. Raise SchemaError if it has none."""
    if record_class in SCHEMA and (tag := SCHEMA[record_class].tag):
        return tag
    raise SchemaError(f"SCHEMA has no tag for the union member {record_class}.")
