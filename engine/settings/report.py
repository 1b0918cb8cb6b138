"""Settings for the contents of a report."""

from dataclasses import dataclass, replace
from typing import Literal

OptionalSection = Literal["data", "choice", "stability", "diagnostics", "bias-variance", "figures"]
OPTIONAL_SECTION_TITLES: frozendict[OptionalSection, str] = frozendict(
    {
        "data": "The data",
        "choice": "Choice of curve",
        "stability": "Stability of the choice",
        "diagnostics": "Diagnostics",
        "bias-variance": "Bias and variance",
        "figures": "Your figures",
    }
)
"""The heading of each optional section, in report order."""


@dataclass(frozen=True, kw_only=True)
class ReportSettings:
    """The analyst's name and notes, and the optional sections that a report includes."""

    analyst: str = ""
    notes: str = ""
    optional_sections: tuple[OptionalSection, ...] = ()

    def with_sections(self, *sections: OptionalSection) -> ReportSettings:
        """Return a copy that also includes `sections`, with all sections in report order."""
        included = {*self.optional_sections, *sections}
        return replace(self, optional_sections=tuple(key for key in OPTIONAL_SECTION_TITLES if key in included))

    def without_section(self, section: OptionalSection) -> ReportSettings:
        """Return a copy that does not include `section`."""
        return replace(self, optional_sections=tuple(key for key in self.optional_sections if key != section))
