"""The default color, marker and dash pattern of each role, distinct for color-blind readers and in grayscale."""

from dataclasses import dataclass
from typing import Literal

from engine.settings.appearance import LineStyleName, MarkerShape

type NamedRole = Literal[
    "train", "validation", "test", "truth", "fit", "noise", "bias", "variance", "total", "flag", "quiet",
    "first", "second", "third", "fourth", "fifth",
]  # fmt: skip
"""What a layer represents. "flag" is for exclusions and warnings, and "quiet" for auxiliary lines and shading."""
type Palette = Literal["light", "dark", "grey"]
type DashPattern = tuple[float, ...]
"""Alternating dash and gap lengths, in line widths."""

SOLID: DashPattern = ()
DASHED: DashPattern = (4.0, 2.5)
DOTTED: DashPattern = (1.0, 2.0)
DASH_DOT: DashPattern = (6.0, 2.0, 1.0, 2.0)
DASH_DOT_DOT: DashPattern = (6.0, 1.5, 1.0, 1.5, 1.0, 1.5)
LONG_DASH: DashPattern = (9.0, 3.0)
DASH_PATTERNS: frozendict[LineStyleName, DashPattern] = frozendict(
    {"solid": SOLID, "dashed": DASHED, "dotted": DOTTED, "dash-dot": DASH_DOT, "long": LONG_DASH}
)
ROLE_CYCLE: tuple[NamedRole, ...] = ("first", "second", "third", "fourth", "fifth")
"""The roles for curves of equal status, such as the fits of several degrees."""


@dataclass(frozen=True)
class RenderStyle:
    """The colors, marker and dash pattern with which a series is drawn."""

    light_theme_color: str
    dark_theme_color: str
    grayscale_color: str
    marker: MarkerShape = "circle"
    dash_pattern: DashPattern = SOLID

    def get_color(self, palette: Palette) -> str:
        """Return the color for `palette`, as "#rrggbb"."""
        return {"light": self.light_theme_color, "dark": self.dark_theme_color, "grey": self.grayscale_color}[palette]


@dataclass(frozen=True)
class GroupRole:
    """The role of one group or category, whose `index` selects its default style.

    All layers of a group share one legend entry, labeled `name`. Each distinct layer label, such as that of a
    confidence band, adds one entry for all groups together.
    """

    index: int
    name: str


type SeriesRole = NamedRole | GroupRole

ROLE_STYLES: frozendict[NamedRole, RenderStyle] = frozendict(
    {
        "train": RenderStyle("#0072b2", "#5ab0ee", "#555555", "circle", DASHED),
        "validation": RenderStyle("#dd8500", "#f5ac38", "#000000", "square"),
        "test": RenderStyle("#009e73", "#3ecfa4", "#909090", "triangle", DASH_DOT),
        "truth": RenderStyle("#22272e", "#e6e9ee", "#000000", "diamond", DASHED),
        "fit": RenderStyle("#aa3377", "#f080bd", "#202020", "diamond"),
        "noise": RenderStyle("#6b7480", "#9aa4b1", "#a0a0a0", "circle", DOTTED),
        "bias": RenderStyle("#d55e00", "#ff8d47", "#303030", "square", LONG_DASH),
        "variance": RenderStyle("#2493cf", "#66c3f5", "#707070", "triangle", DASH_DOT),
        "total": RenderStyle("#332288", "#b3a6ff", "#000000", "circle"),
        "flag": RenderStyle("#cc3311", "#ff7a66", "#000000", "cross"),
        "quiet": RenderStyle("#8a929c", "#8b95a1", "#999999"),
        "first": RenderStyle("#009988", "#44d0c0", "#303030", "circle", DASHED),
        "second": RenderStyle("#ee7733", "#ff9a5c", "#505050", "square", DOTTED),
        "third": RenderStyle("#332288", "#b3a6ff", "#000000", "triangle", DASH_DOT_DOT),
        "fourth": RenderStyle("#8a8a22", "#cfcf55", "#707070", "diamond", DASH_DOT),
        "fifth": RenderStyle("#3399cc", "#88ccee", "#909090", "cross", LONG_DASH),
    }
)

GROUP_COLORS = frozendict(
    {
        "Blue": ("#0072b2", "#5ab0ee", "#000000"),
        "Vermilion": ("#d55e00", "#ff8d47", "#606060"),
        "Green": ("#009e73", "#3ecfa4", "#909090"),
        "Purple": ("#cc79a7", "#f0a0cc", "#303030"),
        "Orange": ("#e69f00", "#f5d050", "#787878"),
        "Black": ("#22272e", "#e6e9ee", "#181818"),
        "Sky blue": ("#56b4e9", "#b0e0ff", "#484848"),
    }
)
"""The Okabe–Ito palette without yellow, as (light theme, dark theme, grayscale) colors by name."""
COLOR_NAMES = frozendict({light_color: name for name, (light_color, _, _) in GROUP_COLORS.items()})
GROUP_MARKERS: tuple[MarkerShape, ...] = ("circle", "square", "triangle", "diamond", "triangle-down")
GROUP_DASH_PATTERNS = (SOLID, (6.0, 1.8), DASH_DOT, (2.5, 1.5), DASH_DOT_DOT, DOTTED)


def get_role_style(role: SeriesRole) -> RenderStyle:
    """Return the default style of `role`.

    Groups cycle through 7 colors, 5 markers and 6 dash patterns, so their styles repeat only after 210 groups.
    """
    if not isinstance(role, GroupRole):
        return ROLE_STYLES[role]
    colors = list(GROUP_COLORS.values())[role.index % len(GROUP_COLORS)]
    return RenderStyle(
        *colors,
        marker=GROUP_MARKERS[role.index % len(GROUP_MARKERS)],
        dash_pattern=GROUP_DASH_PATTERNS[role.index % len(GROUP_DASH_PATTERNS)],
    )
