"""Conversion of settings to JSON records and back, by cattrs. Every value is checked against its annotation."""

import math
from collections.abc import Callable, Mapping
from contextlib import nullcontext
from contextvars import ContextVar
from dataclasses import is_dataclass
from functools import cache
from types import NoneType, UnionType
from typing import Any, get_args, get_origin

import numpy as np
from numpy.typing import NDArray
lazy from cattrs import Converter
lazy from cattrs.errors import CattrsError
lazy from cattrs.gen import make_dict_structure_fn, make_dict_unstructure_fn, override
lazy from cattrs.strategies import configure_union_passthrough

from engine.arrays import FloatArray, IntArray
from engine.data.observations import Observations
from engine.noise.variance_functions import CONSTANT_VARIANCE, VarianceFunction
from engine.project.schema import SCHEMA, get_file_keys, get_tag

type Array = NDArray[Any]

TAG_KEY = "class"
"""The key that says which of several dataclasses a record is."""
_STORE_ARRAY = ContextVar[Callable[[Array], str]]("store_array")
_ARRAYS = ContextVar[Mapping[str, Array]]("arrays")
"""The arguments of the running `to_record` and `from_record` calls. All threads share one converter."""


def _require_valid(condition: object, record: object, type_name: str) -> None:
    if not condition:
        raise ValueError(f"{str(record)[:40]!r} is not a valid {type_name}")


def _structure_primitive(record: Any, annotation: type) -> Any:
    """Check the type strictly, where cattrs would turn 1.5 into 1 and "no" into True."""
    if annotation is float:
        _require_valid(type(record) in (int, float) and math.isfinite(record), record, "number")
        return float(record)
    _require_valid(type(record) is annotation, record, annotation.__name__)
    # JSON can spell a lone surrogate, which could not be written out again.
    return record.encode().decode() if annotation is str else record


def _find_tagged_classes(annotation: Any) -> dict[str, Any]:
    """Return the classes by tag, if `annotation` admits several dataclasses."""
    if annotation is VarianceFunction:
        return {get_tag(member): member for member in SCHEMA if issubclass(member, VarianceFunction)}
    members = set(get_args(annotation)) - {NoneType} if get_origin(annotation) is UnionType else set()
    return (
        {get_tag(member): member for member in members} if len(members) > 1 and all(map(is_dataclass, members)) else {}
    )


def _unstructure_tagged(value: Any) -> Any:
    if value is None or value is CONSTANT_VARIANCE:
        return None
    return {TAG_KEY: get_tag(type(value))} | _get_converter().unstructure(value)


def _structure_tagged(record: Any, annotation: Any) -> Any:
    if record is None and annotation is VarianceFunction:
        return CONSTANT_VARIANCE
    if record is None and NoneType in get_args(annotation):
        return None
    fields = dict(record)
    return _get_converter().structure(fields, _find_tagged_classes(annotation)[fields.pop(TAG_KEY)])


def _unstructure_mapping(mapping: Mapping[int, Any]) -> Any:
    """Write pairs, since the keys are row indices and those of a JSON object can only be text."""
    return [[int(key), value] for key, value in mapping.items()]


def _structure_mapping(record: Any, annotation: Any) -> Any:
    (key_type, value_type), structure = get_args(annotation), _get_converter().structure
    return {structure(key, key_type): structure(value, value_type) for key, value in record}


def _unstructure_array(array: Array) -> Any:
    """Return the name of the stored array, or for a matrix a list with the name of each row."""
    return _STORE_ARRAY.get()(array) if array.ndim == 1 else list(map(_unstructure_array, array))


def _structure_array(record: Any, annotation: Any) -> Array:
    array = _ARRAYS.get()[record]
    _require_valid(array.dtype.kind == ("f" if annotation == FloatArray else "i"), record, "array")
    return array


def _structure_matrix(record: Any, _: Any) -> Array:
    return np.array([_structure_array(row_name, FloatArray) for row_name in record])


def _build_field_overrides(record_class: type) -> dict[str, Any]:
    overrides = {
        name: override(rename=key) if key else override(omit=True) for name, key in get_file_keys(record_class).items()
    }
    return overrides | ({"x": override(struct_hook=_structure_matrix)} if record_class is Observations else {})


@cache
def _get_converter() -> Converter:
    converter = Converter(
        forbid_extra_keys=True, detailed_validation=False, unstruct_collection_overrides={tuple: list}
    )
    configure_union_passthrough(bool | int | float | str, converter)
    for primitive in (bool, int, float, str):
        converter.register_structure_hook(primitive, _structure_primitive)
    converter.register_unstructure_hook_factory(
        is_dataclass,
        lambda record_class: make_dict_unstructure_fn(record_class, converter, **_build_field_overrides(record_class)),
    )
    converter.register_structure_hook_factory(
        is_dataclass,
        lambda record_class: make_dict_structure_fn(record_class, converter, **_build_field_overrides(record_class)),
    )
    hooks: list[tuple[Callable[[Any], bool], Callable[[Any], Any], Callable[[Any, Any], Any]]] = [
        (lambda annotation: bool(_find_tagged_classes(annotation)), _unstructure_tagged, _structure_tagged),
        (lambda annotation: get_origin(annotation) is Mapping, _unstructure_mapping, _structure_mapping),
        (lambda annotation: annotation in (FloatArray, IntArray), _unstructure_array, _structure_array),
    ]
    for applies_to, unstructure, structure in hooks:
        converter.register_unstructure_hook_func(applies_to, unstructure)
        converter.register_structure_hook_func(applies_to, structure)
    return converter


def to_record(settings: object, store_array: Callable[[Array], str] | None = None) -> Any:
    """Return `settings` as JSON values. `store_array` keeps an array elsewhere, and returns its name."""
    with _STORE_ARRAY.set(store_array) if store_array else nullcontext():
        return _get_converter().unstructure(settings)


def from_record[T](record_class: type[T], record: Any, arrays: Mapping[str, Array] | None = None) -> T:
    """Return `record` as a `record_class`, with defaults for missing fields. Raise `ValueError` if it is none."""
    try:
        with _ARRAYS.set(arrays or {}):
            return _get_converter().structure(record, record_class)
    except (CattrsError, LookupError, TypeError, AttributeError) as error:
        raise ValueError(str(error)) from error
