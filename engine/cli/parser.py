"""The argument parser, and the conversions that all groups of options share."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NoReturn, override

from engine.data.user_input import parse_integer, parse_number
from engine.errors import InputError, require

if TYPE_CHECKING:
    from _typeshed import DataclassInstance


class CommandParser(ArgumentParser):
    """A parser that raises `InputError` for bad arguments, instead of printing its usage and exiting."""

    @override
    def error(self, message: str) -> NoReturn:
        raise InputError(message)

    def parse_arguments(self, arguments: list[str]) -> Namespace:
        """Parse files and options in any order.

        Each option is first joined to its value by `=`, because argparse takes a value such as `-a*x` for an option.
        """
        valued_options = {name for action in self._actions if action.nargs != 0 for name in action.option_strings}
        joined_arguments: list[str] = []
        for argument in arguments:
            if joined_arguments and joined_arguments[-1] in valued_options and not argument.startswith("--"):
                joined_arguments[-1] += f"={argument}"
            else:
                joined_arguments.append(argument)
        return self.parse_intermixed_args(joined_arguments)


def make_argument_type[T](type_name: str, parse: Callable[[str], T]) -> Callable[[str], T]:
    """Return `parse` under `type_name`, which argparse prints in its message "invalid `type_name` value"."""

    def parse_argument(text: str) -> T:
        return parse(text)

    parse_argument.__name__ = type_name
    return parse_argument


NUMBER, INTEGER = make_argument_type("number", parse_number), make_argument_type("integer", parse_integer)


def with_overrides[T: DataclassInstance](settings: T, **overrides: Any) -> T:
    """Return a copy of `settings` with those `overrides` that are not None. Lists are converted to tuples."""
    changes = {name: tuple(value) if isinstance(value, list) else value for name, value in overrides.items()}
    return replace(settings, **{name: value for name, value in changes.items() if value is not None})


def parse_assignment(text: str, option: str) -> tuple[str, str]:
    """Split `text`, of the form NAME=VALUE, into the name and the value. The error message names `option`."""
    name, separator, value = text.rpartition("=")
    require(separator and value.strip(), f"{option} takes a name, an equals sign and a value, not “{text}”.")
    return name.strip(), value.strip()
