"""The slider that selects the degree, or another family's complexity index, that the plots show."""

from collections.abc import Callable

from gui.widgets.factories import create_box, create_label
from gui.widgets.form_panel import FormPanel
from gui.widgets.inputs import Slider

DEGREE_CAPTION = "View degree"


class ComplexitySlider:
    """Adds a slider with a numeric readout, `readout_width` pixels wide, to a `panel`.

    `on_moved` receives the complexity index when the user moves the slider.
    """

    def __init__(self, panel: FormPanel, tooltip: str, readout_width: int, on_moved: Callable[[int], object]) -> None:
        self._slider = Slider(DEGREE_CAPTION, tooltip)
        self._slider.valueChanged.connect(on_moved)
        self._readout = create_label()
        self._readout.setFixedWidth(readout_width)
        box = create_box((self._slider, 1), self._readout, is_horizontal=True)
        box.setToolTip(self._slider.toolTip())
        self._row = panel.add_row(box, DEGREE_CAPTION)

    def set_complexity(self, complexity_index: int, complexity_indices: range, term_count: int | None = None) -> None:
        """Move to `complexity_index`. It is displayed as a degree, unless a `term_count` is given instead."""
        self._slider.set_position(complexity_index, complexity_indices)
        self._readout.setNum(complexity_index if term_count is None else term_count)
        self._row[0].setProperty("text", DEGREE_CAPTION if term_count is None else "View terms")

    def set_visible(self, is_visible: bool) -> None:
        """Show or hide the slider with its caption."""
        for widget in self._row:
            widget.setVisible(is_visible)
