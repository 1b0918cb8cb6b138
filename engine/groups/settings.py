"""The settings for fitting one model to each group of rows."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class GroupSettings:
    """How the rows are grouped, and what the groups' models have in common."""

    group_by: tuple[str, ...] | None = None
    """The names of the grouping columns. None detects analytes, plates or files, and () disables grouping."""
    use_common_form: bool = False
    """Whether all groups use one family and complexity, instead of selecting their own."""
    shared_parameters: tuple[str, ...] = ()
    """The parameters that have one value for all groups."""
    reference_group: str | None = None
    """The group with which the others are compared, or None for the first."""

    @property
    def has_common_form(self) -> bool:
        """Whether all groups use one family and complexity, on request or because they share parameters."""
        return self.use_common_form or bool(self.shared_parameters)
