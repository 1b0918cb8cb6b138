"""Exceptions for invalid input, which are reported to the user. Any other exception indicates a bug."""


class InputError(ValueError):
    """The data or settings are invalid. The message is one line that states the cause and, if possible, the remedy."""


class NoGroupSelectedError(InputError):
    """A per-group result was requested while no group is selected."""


def require(condition: object, message: str) -> None:
    """Raise `InputError` with `message` if `condition` is false."""
    if not condition:
        raise InputError(message)
