"""The discovery and selection of fonts for figures."""

from pathlib import Path

from fontTools.ttLib import TTFont
from matplotlib.font_manager import FontProperties, fontManager, get_font

DEFAULT_FONT_FAMILIES = ("Arial", "Helvetica", "Liberation Sans", "Arimo")
"""Arial and its substitutes, in order of preference."""
FALLBACK_FONT_FAMILY = "DejaVu Sans"
"""A font that is always available, because matplotlib bundles it."""
EXCLUDED_FONT_PREFIXES = (
    "cm",
    "STIXSize",
    "STIXNon",
    ".",
    "Last",
    "DejaVu Sans Display",
    "DejaVu Serif Display",
    "DejaVu Math",
)
"""The name prefixes of math, last-resort and hidden system fonts, which are unsuitable for text."""


def _find_font_paths() -> dict[str, str]:
    """Return the path of the regular font of each installed family.

    matplotlib's font list is a cache, so this also removes from it the fonts that have been uninstalled.
    """
    fontManager.ttflist[:] = [font for font in fontManager.ttflist if Path(font.fname).is_file()]
    regular_fonts = (font for font in fontManager.ttflist if (font.weight, font.style) == (400, "normal"))
    return {font.name: font.fname for font in regular_fonts if not font.name.startswith(EXCLUDED_FONT_PREFIXES)}


def list_installed_fonts() -> list[str]:
    """Return the sorted names of the font families that a figure can use."""
    return sorted(_find_font_paths())


def select_font_families(requested_family: str, text: str) -> list[str]:
    """Return the primary font family, followed by the fallbacks that supply its missing glyphs for `text`.

    The primary family is `requested_family` if it is installed, and otherwise the first installed default.
    """
    font_paths = _find_font_paths()
    preferred_families = (requested_family, *DEFAULT_FONT_FAMILIES, FALLBACK_FONT_FAMILY)
    families = [next(family for family in preferred_families if family in font_paths)]
    missing_code_points = {ord(character) for character in text if not character.isascii()}
    for family in (families[0], FALLBACK_FONT_FAMILY, *sorted(font_paths)):
        if not missing_code_points:
            break
        if covered_code_points := missing_code_points & get_font(font_paths[family]).get_charmap().keys():
            families.append(family)
            missing_code_points -= covered_code_points
    return list(dict.fromkeys(families))


def is_truetype(family: str) -> bool:
    """Return whether the font `family` has TrueType outlines.

    A font file with any suffix may contain CFF outlines instead, which must not be embedded in a PDF as TrueType.
    """
    with TTFont(fontManager.findfont(FontProperties(family=[family])), fontNumber=0, lazy=True) as font:
        return "glyf" in font
