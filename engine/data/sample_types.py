"""Classification of the rows of a calibration run as standards, QCs, blanks and unknowns, from their labels."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, get_args

import numpy as np

from engine import limits
from engine.arrays import BoolArray, FloatArray, IntArray
from engine.data.cell_text import find_distinct_cells
from engine.data.table import Column
from engine.formatting import join_quoted, normalize_words

SampleType = Literal["standard", "qc", "blank", "unknown"]
SAMPLE_TYPES: tuple[SampleType, ...] = get_args(SampleType)
SAMPLE_TYPE_DISPLAY_NAMES = ("standard", "QC", "blank", "unknown")
STANDARD, QC, BLANK, UNKNOWN = range(4)
"""The type codes, which are indices into `SAMPLE_TYPES` and `SAMPLE_TYPE_DISPLAY_NAMES`."""
UNRECOGNIZED = -1
"""The type code of a label that denotes no sample type."""

SAMPLE_TYPE_PATTERNS = frozendict({
    BLANK: re.compile(
        r"\b((double|matrix|solvent)?blanks?|blk|blanco?|blindwert|ntc|nsb|solvent|zero sample|^zero$)\b"
    ),
    QC: re.compile(r"\b([a-z]{0,4}qcs?|q c|quality ?controls?|check|chk|ccv|icv|contr[oô]le?s?|ctrl|kontrolle)\b"),
    STANDARD: re.compile(r"\b(standards?|(cal)?stn?ds?|cal|calib|calibrat(ion|ors?)|calibrants?|[eé]talon)\b"),
    UNKNOWN: re.compile(r"\b(unknowns?|unkn?|samples?|smpl?|specimen|analyte|patient|probe)\b"),
})  # fmt: skip
"""The words that instruments use for each type code. The first match applies, so "check standard" is a QC."""
SAMPLE_TYPE_BY_INITIAL = frozendict(s=STANDARD, q=QC, b=BLANK, u=UNKNOWN)
"""One-letter labels, which apply only in a column of sample types that has no other labels."""
SAMPLE_TYPE_HEADER_PATTERN = re.compile(r"\b(type|kind|role|task|content)\b")
AMBIGUOUS_LABEL_PATTERN = re.compile(r"\b(controls?|check|patient|probe)\b")
"""Labels that also name the arms of an experiment, and so are not evidence of a calibration run."""


@dataclass(frozen=True)
class SampleTypeOverride:
    """The sample type that the user assigned to a label. The label's case is ignored."""

    label: str
    sample_type: SampleType


@dataclass(frozen=True, eq=False)
class SampleTypes:
    """The sample type of each row of a table, as parsed from `column`."""

    column: Column
    labels: tuple[str, ...]
    """The distinct texts of `column`."""
    label_type_codes: IntArray
    """Shape (label_count,). Each label's type code, which may be `UNRECOGNIZED`."""
    row_label_indices: IntArray
    """Shape (row_count,). Each row's index into `labels`."""

    @property
    def row_type_codes(self) -> IntArray:
        """Each row's type code, shape (row_count,). An unrecognized label gives `UNKNOWN`, so it is never fitted."""
        return np.where(self.label_type_codes == UNRECOGNIZED, UNKNOWN, self.label_type_codes)[self.row_label_indices]

    @property
    def standard_mask(self) -> BoolArray:
        """A new array of shape (row_count,), True for the standards."""
        return np.asarray(self.row_type_codes == STANDARD)

    @property
    def unrecognized_labels(self) -> list[str]:
        """The labels that denote no sample type, including "" for empty cells."""
        return [label for label, code in zip(self.labels, self.label_type_codes, strict=True) if code == UNRECOGNIZED]

    @property
    def description(self) -> str:
        """A note for the user with the number of rows of each type, and up to 3 unrecognized labels."""
        row_counts = np.bincount(self.row_type_codes, minlength=len(SAMPLE_TYPES)).tolist()
        counts_text = ", ".join(
            f"{count:,} {type_name}{'s' * (count != 1)}"
            for count, type_name in zip(row_counts, SAMPLE_TYPE_DISPLAY_NAMES, strict=True)
            if count
        )
        summary = f"“{self.column.name}” gives each row's type: {counts_text}. Only the standards are fitted."
        if not (labels := [label for label in self.unrecognized_labels if label]):
            return summary
        ellipsis = ", …" if len(labels) > 3 else ""
        return f"{summary} Not recognised, and so taken as unknowns: {join_quoted(labels[:3])}{ellipsis}."


def _classify_label(label: str) -> int:
    """Return the type code of the first of `SAMPLE_TYPE_PATTERNS` that occurs in `label`, or `UNRECOGNIZED`."""
    words = normalize_words(label)
    return next((code for code, pattern in SAMPLE_TYPE_PATTERNS.items() if pattern.search(words)), UNRECOGNIZED)


def _has_type_header(column: Column) -> bool:
    return bool(SAMPLE_TYPE_HEADER_PATTERN.search(normalize_words(column.name)))


def _has_initials_as_labels(column: Column) -> bool:
    """Return whether `column` is headed as a type and holds only initials, including both "S" and "U"."""
    labels = {label.casefold() for label in column.labels} - {""}
    return {"s", "u"} <= labels <= SAMPLE_TYPE_BY_INITIAL.keys() and _has_type_header(column)


def parse_sample_types(column: Column, overrides: Sequence[SampleTypeOverride] = ()) -> SampleTypes:
    """Classify the labels of `column`. `overrides` take precedence over the built-in vocabulary."""
    labels, row_label_indices = find_distinct_cells(column)
    limits.require_at_most(len(labels), limits.MAX_SAMPLE_TYPE_LABELS, f"sample types in “{column.name}”")
    code_by_label = dict(SAMPLE_TYPE_BY_INITIAL) if _has_initials_as_labels(column) else {}
    code_by_label |= {override.label.casefold(): SAMPLE_TYPES.index(override.sample_type) for override in overrides}
    type_codes = [code_by_label.get(label.casefold(), _classify_label(label)) for label in labels]
    return SampleTypes(column, labels, np.array(type_codes, np.int8), row_label_indices)


def _is_series_from_zero(sample_types: SampleTypes, x: FloatArray) -> bool:
    """Return whether the labels are the names of a series, "Blank, Std 1, Std 2, …", with the blank at an `x` of 0.

    Such a blank is meant to be fitted, provided that no QC or unknown has an `x` and so needs to be omitted.
    """
    standard_label_count = np.count_nonzero(sample_types.label_type_codes == STANDARD)
    is_name_list = standard_label_count > 1 and not _has_type_header(sample_types.column)
    type_codes = sample_types.row_type_codes
    must_omit_mask = np.isin(type_codes, (QC, UNKNOWN)) & np.isfinite(x)
    return bool(is_name_list and (x[type_codes == BLANK] == 0).any() and not must_omit_mask.any())


def _is_calibration_run(sample_types: SampleTypes, x: FloatArray) -> bool:
    """Return whether the labels are sample types, rather than categories of which one is named "standard"."""
    # Every array below has shape (label_count,). An amount is an x that is finite and nonzero.
    labels, type_codes = sample_types.labels, sample_types.label_type_codes
    row_counts = np.bincount(sample_types.row_label_indices, minlength=len(labels))
    amount_counts = np.bincount(sample_types.row_label_indices, np.isfinite(x) & (x != 0), len(labels))
    is_standard = type_codes == STANDARD
    min_standard_count = 1 if _has_type_header(sample_types.column) else 2
    if amount_counts[is_standard].sum() < min_standard_count or _is_series_from_zero(sample_types, x):
        return False

    is_unexplained = (type_codes == UNRECOGNIZED) & (amount_counts > 0)
    if not is_unexplained.any() and normalize_words(sample_types.column.name) == "sample type":
        return True

    is_nonstandard = ~is_standard & (row_counts > 0)
    is_ambiguous = np.array([bool(AMBIGUOUS_LABEL_PATTERN.fullmatch(normalize_words(label))) for label in labels])
    is_type_name = is_nonstandard & ~is_ambiguous & (type_codes != UNRECOGNIZED)
    has_no_amount = is_nonstandard & (amount_counts == 0)
    if not is_unexplained.any():
        return bool((is_type_name | has_no_amount).any())
    # "Standard", "premium" and "unknown" are ordinary categories, unless the unknowns have no amount.
    is_evidence = is_type_name & (has_no_amount | (type_codes != UNKNOWN))
    return bool(is_evidence.any() and 2 * row_counts[is_unexplained].sum() <= row_counts.sum())


def promote_blanks_to_standards(sample_types: SampleTypes, x: FloatArray) -> SampleTypes:
    """Reclassify the blanks as standards if they all have an `x` of 0 and the standards have only one level.

    One level does not determine a line, so the blanks supply the second.
    """
    standard_x = x[sample_types.standard_mask & np.isfinite(x)]
    blank_x = x[sample_types.row_type_codes == BLANK]
    if len(np.unique(standard_x)) == 1 and len(blank_x) and (blank_x == 0).all():
        type_codes = sample_types.label_type_codes
        return replace(sample_types, label_type_codes=np.where(type_codes == BLANK, STANDARD, type_codes))
    return sample_types


def detect_sample_types(
    columns: Sequence[Column], x: FloatArray, overrides: Sequence[SampleTypeOverride] = ()
) -> SampleTypes | None:
    """Return the sample types from the best of `columns`, or None if no column holds sample types.

    The best column classifies the most rows, with ties broken by the fewest labels. `x` has shape (row_count,), and is
    NaN for the rows that have no amount.
    """
    standard_labels = {override.label.casefold() for override in overrides if override.sample_type == "standard"}

    def has_standard_label(column: Column) -> bool:
        return any(label.casefold() in standard_labels or _classify_label(label) == STANDARD for label in column.labels)

    def compute_priority(sample_types: SampleTypes) -> tuple[int, int]:
        is_recognized = sample_types.label_type_codes[sample_types.row_label_indices] != UNRECOGNIZED
        return int(np.count_nonzero(is_recognized)), -len(sample_types.labels)

    candidates = [
        parse_sample_types(column, overrides)
        for column in columns
        if column.kind == "text" and len(column.labels) < limits.MAX_SAMPLE_TYPE_LABELS
        if _has_initials_as_labels(column) or has_standard_label(column)
    ]
    return max(
        (candidate for candidate in candidates if _is_calibration_run(candidate, x)), key=compute_priority, default=None
    )
