"""Buttons that each apply one suggested edit."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial

from gui.widgets.factories import create_button, set_tooltip


@dataclass(frozen=True, eq=False)
class Suggestion:
    """An edit that is offered on a button."""

    name: str
    """The accessible name of the button."""
    text: str
    """The visible text, which may be abbreviated."""
    tooltip: str
    on_accept: Callable[[], object]


class SuggestionButtons:
    """A fixed number of `buttons` for the caller to lay out. A button that has no suggestion is hidden."""

    def __init__(self, button_count: int) -> None:
        self._suggestions: list[Suggestion] = []
        self.buttons = [
            create_button("", "", partial(self._accept_suggestion, index), "suggestion")
            for index in range(button_count)
        ]
        self.set_suggestions(())

    def set_suggestions(self, suggestions: Iterable[Suggestion]) -> None:
        """Show as many of `suggestions` as there are buttons."""
        self._suggestions = list(suggestions)
        for index, button in enumerate(self.buttons):
            button.setVisible(index < len(self._suggestions))
        for button, suggestion in zip(self.buttons, self._suggestions, strict=False):
            button.setText(suggestion.text.replace("&", "&&"))
            set_tooltip(button, suggestion.name, suggestion.tooltip)

    def _accept_suggestion(self, index: int) -> None:
        self._suggestions[index].on_accept()
