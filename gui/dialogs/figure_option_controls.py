"""The controls for a figure's format, size and font, which the export dialog and the Figure tab share."""

from dataclasses import dataclass, replace
from typing import get_args

from engine.settings.appearance import FIGURE_SIZE_PRESETS, MM_PER_INCH, FigureFormat, FigureOptions
from gui.bindings import Accessor, replace_field
from gui.widgets.converters import FLOAT_CONVERTER, INTEGER_CONVERTER, TextConverter
from gui.widgets.forms import FormBuilder
from gui.widgets.options import build_name_options

LENGTH_CONVERTER = TextConverter(FLOAT_CONVERTER.parse, lambda length: f"{round(length, 3):g}")
UNIT_OPTIONS = ((False, "mm", "Sizes in millimetres."), (True, "inches", "Sizes in inches."))


@dataclass(frozen=True, kw_only=True)
class FigureOptionsState:
    """A figure's options, with the state that their controls need."""

    options: FigureOptions
    use_inches: bool = False
    installed_fonts: tuple[str, ...] = ()
    """Empty until the first preview has been rendered."""

    @property
    def mm_per_unit(self) -> float:
        """The length of the displayed unit, in millimeters."""
        return MM_PER_INCH if self.use_inches else 1.0


def add_format_and_preset_controls[S: FigureOptionsState](form: FormBuilder[S]) -> None:
    """Add the selectors of the file format and of a journal's size preset."""
    form.add_combo_box(
        "Format",
        "options.file_format",
        "PDF and SVG keep real text and scale freely; PNG and TIFF are images.",
        [(file_format, file_format.upper()) for file_format in get_args(FigureFormat)],
    )
    form.add_combo_box(
        "Size",
        Accessor(
            lambda state: state.options.size_preset_name,
            lambda state, preset: replace(state, options=state.options.with_size_preset(preset)) if preset else state,
        ),
        "The columns of journals, each with a text size that suits it. Nature's single column is 89 mm.",
        build_name_options(FIGURE_SIZE_PRESETS),
        if_unlisted=lambda _: "Custom",
    )


def add_length_edit[S: FigureOptionsState](form: FormBuilder[S], label: str, field_name: str, tooltip: str) -> None:
    """Add a line edit in the displayed unit, for a field of `FigureOptions` that is in millimeters."""
    length = Accessor[S, float](
        lambda state: getattr(state.options, field_name) / state.mm_per_unit,
        lambda state, value: replace_field(state, f"options.{field_name}", value * state.mm_per_unit),
    )
    form.add_line_edit(label, length, tooltip, LENGTH_CONVERTER)


def add_width_controls[S: FigureOptionsState](form: FormBuilder[S]) -> None:
    """Add the controls for the unit of length and the figure's width."""
    form.add_segmented_buttons("Unit", "use_inches", UNIT_OPTIONS)
    add_length_edit(form, "Width", "width_mm", "The file has exactly this width.")


def add_rendering_controls[S: FigureOptionsState](form: FormBuilder[S]) -> None:
    """Add the controls for the resolution, the font, grayscale and the title."""
    form.add_line_edit(
        "Dots per inch", "options.dpi", "For PNG and TIFF, and for dense scatter in the others.", INTEGER_CONVERTER
    )
    form.add_combo_box(
        "Font",
        "options.font_family",
        "PDF files embed it.",
        lambda state: [("", "Arial, or the nearest"), *build_name_options(state.installed_fonts)],
        if_unlisted=lambda font: f"{font} (not installed)",
    )
    form.add_line_edit(
        "Text size", "options.font_size", "In points, as printed. Lines and markers scale with it.", FLOAT_CONVERTER
    )
    form.add_check_box("Greyscale", "options.is_grayscale", "Curves stay distinct by their dashes and markers.")
    form.add_check_box("Show the title", "options.has_title", "Journals usually want the title in the caption instead.")
