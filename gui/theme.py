"""The light and dark themes, and the enlarged projector mode."""

from dataclasses import asdict, dataclass
from string import Template

from PySide6.QtCore import QSettings, Qt
from PySide6.QtGui import QColor, QPalette
from PySide6.QtWidgets import QApplication

from engine.plotting.styles import Palette, RenderStyle, SeriesRole, get_role_style
from resources import RESOURCE_DIRECTORY

ColorRole = QPalette.ColorRole

PROJECTOR_SCALE = 1.5
THEME_NAMES = ("System", "Light", "Dark")

_is_projector_mode = False


@dataclass(frozen=True)
class Theme:
    """The colors of the interface, as hex codes. Each field is also a placeholder in the stylesheets."""

    palette: Palette
    """Selects the colors of plotted series."""
    base_color: str
    """The background of results and input fields."""
    window_color: str
    """The background of everything else."""
    border_color: str
    text_color: str
    muted_text_color: str
    accent_color: str
    """Links and focus outlines."""
    primary_color: str
    """The fill of primary buttons, checked boxes and selections."""
    highlight_color: str
    """The background of hovered items and highlighted rows."""
    warning_color: str
    """The background of notifications and invalid fields."""
    warning_border_color: str
    error_color: str

    def get_color(self, style: SeriesRole | RenderStyle, opacity: float = 1.0) -> QColor:
        """Return the color of a series in this theme, given its `style` or its role."""
        color = QColor((style if isinstance(style, RenderStyle) else get_role_style(style)).get_color(self.palette))
        color.setAlphaF(opacity)
        return color


LIGHT_THEME = Theme(
    palette="light",
    base_color="#ffffff",
    window_color="#f4f6f8",
    border_color="#d5dae1",
    text_color="#1d232b",
    muted_text_color="#5f6975",
    accent_color="#1565b0",
    primary_color="#1b6fbe",
    highlight_color="#e3eefa",
    warning_color="#fff5df",
    warning_border_color="#e5bb62",
    error_color="#b92d12",
)
DARK_THEME = Theme(
    palette="dark",
    base_color="#191d23",
    window_color="#21262e",
    border_color="#3a424d",
    text_color="#e4e8ed",
    muted_text_color="#9ca6b3",
    accent_color="#79b8f5",
    primary_color="#2b76c0",
    highlight_color="#263a51",
    warning_color="#43371b",
    warning_border_color="#8a6d2b",
    error_color="#ff8a78",
)


def get_current_theme() -> Theme:
    """Return the theme that matches the application's palette."""
    return DARK_THEME if QApplication.palette().color(ColorRole.Base).lightness() < 128 else LIGHT_THEME


def get_scale_factor() -> float:
    """Return the magnification of the text, lines and markers of results, which is 1 outside projector mode."""
    return PROJECTOR_SCALE if _is_projector_mode else 1.0


def toggle_projector_mode() -> None:
    """Turn projector mode on or off. It is meant for one lecture, and so is not stored in the settings."""
    global _is_projector_mode
    _is_projector_mode = not _is_projector_mode
    apply_theme()


def get_theme_name() -> str:
    """Return the user's choice among `THEME_NAMES`."""
    return str(QSettings().value("theme", THEME_NAMES[0]))


def set_theme_name(name: str) -> None:
    """Store and apply the theme `name`, which is one of `THEME_NAMES`."""
    QSettings().setValue("theme", name)
    apply_theme()


def apply_theme() -> None:
    """Set the application's palette and stylesheet for the chosen theme and the projector mode."""
    application, name = QApplication.instance(), get_theme_name()
    assert isinstance(application, QApplication)
    is_system_dark = application.styleHints().colorScheme() == Qt.ColorScheme.Dark
    theme = DARK_THEME if name == "Dark" or (name == "System" and is_system_dark) else LIGHT_THEME
    # QStyleHints.setColorScheme has no effect under bare X11, so the palette is set explicitly.
    application.setPalette(_build_palette(theme))
    application.setStyleSheet(_build_stylesheet(theme, application.font().pointSizeF()))


def _build_palette(theme: Theme) -> QPalette:
    palette = QPalette(QColor(theme.window_color))
    text_roles = ColorRole.Text, ColorRole.WindowText, ColorRole.ButtonText
    for color, roles in (
        (theme.base_color, (ColorRole.Base, ColorRole.ToolTipBase)),
        (theme.window_color, (ColorRole.Window, ColorRole.Button, ColorRole.AlternateBase)),
        (theme.text_color, (*text_roles, ColorRole.ToolTipText)),
        (theme.muted_text_color, (ColorRole.PlaceholderText,)),
        (theme.primary_color, (ColorRole.Highlight,)),
        (theme.accent_color, (ColorRole.Link,)),
        ("#ffffff", (ColorRole.HighlightedText,)),
    ):
        for role in roles:
            palette.setColor(role, QColor(color))
    for role in text_roles:
        palette.setColor(QPalette.ColorGroup.Disabled, role, QColor(theme.muted_text_color))
    return palette


def _build_stylesheet(theme: Theme, base_point_size: float) -> str:
    """Return the stylesheet templates with their placeholders filled in."""
    file_names = ["style.qss", "projector.qss"] if _is_projector_mode else ["style.qss"]
    template = Template("".join((RESOURCE_DIRECTORY / name).read_text(encoding="utf-8") for name in file_names))
    return template.substitute(
        asdict(theme),
        medium_font_size=round(1.15 * base_point_size, 1),
        large_font_size=round(1.35 * base_point_size, 1),
        projector_font_size=round(PROJECTOR_SCALE * base_point_size, 1),
        projector_headline_font_size=round(1.15 * PROJECTOR_SCALE * base_point_size, 1),
        resource_directory=RESOURCE_DIRECTORY.as_posix(),
    )
