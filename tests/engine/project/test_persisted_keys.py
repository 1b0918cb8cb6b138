"""Every persisted name is an explicit key, independent of the Python identifiers."""

from dataclasses import dataclass, fields, is_dataclass, replace
from importlib import import_module
from typing import TypeAliasType, get_args, get_type_hints

import numpy as np
import pytest

from engine.data.observations import Observations
from engine.graph.node import Node, node
from engine.noise.variance_functions import (
    CONSTANT_VARIANCE,
    EffectiveVariance,
    KnownVariance,
    PowerVariance,
    SmoothVariance,
    VarianceFunction,
)
from engine.plotting.chart import Chart, Layer
from engine.presentation.figures.panels import PLOTS_BY_KEY
from engine.presentation.file_names import get_file_stem
from engine.presentation.model_selection import gallery_plots
from engine.presentation.result_table import ResultTable
from engine.project.schema import SCHEMA, SchemaError, define_record, get_file_keys
from engine.project.serialization import from_record, to_record
from engine.settings.appearance import FigureOptions
from engine.settings.project import Project
from engine.test_set.exposure_log import ExposureLog
from tests.support.paths import PROJECTS_DIRECTORY, REPOSITORY_ROOT

VARIANCE_FUNCTION_UNION = PowerVariance | SmoothVariance | KnownVariance | EffectiveVariance


def resolve_alias(annotation):
    return annotation.__value__ if isinstance(annotation, TypeAliasType) else annotation


def list_child_annotations(annotation):
    if not is_dataclass(annotation):
        return get_args(annotation)
    hints = get_type_hints(annotation)
    return [hints[name] for name, file_key in get_file_keys(annotation).items() if file_key]


def walk_annotations(annotation, visited):
    """Yield each annotation that a file can hold. The abstract variance function stands for its subclasses."""
    annotation = resolve_alias(annotation)
    annotation = VARIANCE_FUNCTION_UNION if annotation is VarianceFunction else annotation
    if annotation not in visited:
        visited.append(annotation)
        yield annotation
        for child in list_child_annotations(annotation):
            yield from walk_annotations(child, visited)


@pytest.fixture(scope="module")
def annotations():
    return [annotation for root in (Project, ExposureLog, FigureOptions) for annotation in walk_annotations(root, [])]


@pytest.fixture(scope="module")
def presentation_nodes():
    """Return the nodes whose return type is `Chart` or `ResultTable`."""
    paths = (REPOSITORY_ROOT / "engine/presentation").rglob("[a-z]*.py")
    modules = [import_module(".".join(path.relative_to(REPOSITORY_ROOT).with_suffix("").parts)) for path in paths]
    nodes = {value for module in modules for value in vars(module).values() if isinstance(value, Node)}
    return_types = (Chart, Chart | None, ResultTable, ResultTable | None)
    return {
        candidate
        for candidate in (*nodes, *gallery_plots.PANEL_PLOTS)
        if candidate.compute.__annotations__.get("return") in return_types
    }


def test_schema_covers_every_persisted_field(annotations):
    expected = {cls: {field.name for field in fields(cls)} for cls in annotations if is_dataclass(cls)}
    assert {cls: set(record.file_keys) for cls, record in SCHEMA.items()} == expected


def test_union_members_have_unique_tags(annotations):
    unions = [list(filter(is_dataclass, get_args(annotation))) for annotation in annotations]
    members = {member for union in unions if len(union) > 1 for member in union}
    assert {cls for cls, record in SCHEMA.items() if record.tag} == members
    assert len({SCHEMA[member].tag for member in members}) == len(members)


def test_file_keys_are_pinned():
    actual = [
        (f"{record.tag}: " if record.tag else "") + " ".join(filter(None, record.file_keys.values()))
        for record in SCHEMA.values()
    ]
    assert sorted(actual) == (PROJECTS_DIRECTORY / "file-keys.txt").read_text(encoding="utf-8").splitlines()


def test_record_uses_file_key_instead_of_field_name(monkeypatch):
    @dataclass(frozen=True)
    class Settings:
        max_degree: int = 0

    monkeypatch.setitem(SCHEMA, Settings, define_record(max_degree="top"))
    assert to_record(Settings(3)) == {"top": 3}
    assert from_record(Settings, {"top": 3}) == Settings(3)
    with pytest.raises(ValueError, match="max_degree"):
        from_record(Settings, {"max_degree": 3})


@pytest.mark.parametrize("record", [None, define_record(), define_record(max_degree="top", removed_field="old")])
def test_schema_mismatch_raises(monkeypatch, record):
    @dataclass(frozen=True)
    class Settings:
        max_degree: int = 0

    if record:
        monkeypatch.setitem(SCHEMA, Settings, record)
    with pytest.raises(SchemaError):
        to_record(Settings())
    with pytest.raises(SchemaError):
        from_record(Settings, {})


def test_node_keys_are_pinned(presentation_nodes):
    expected = (PROJECTS_DIRECTORY / "stage-keys.txt").read_text(encoding="utf-8").splitlines()
    assert sorted(node.key for node in presentation_nodes) == expected


def test_node_keys_are_unique(presentation_nodes):
    assert set(PLOTS_BY_KEY.values()) <= presentation_nodes
    assert len({node.key for node in presentation_nodes}) == len(presentation_nodes)


def test_file_name_requires_node_key():
    table_node = node(key="sweep_errors_table")(lambda _: None)
    assert get_file_stem(table_node) == "sweep-errors"
    with pytest.raises(ValueError, match="no key"):
        get_file_stem(replace(table_node, key=""))


def test_layer_keys_are_pinned():
    actual = [layer.kind_key for layer in get_args(resolve_alias(Layer))]
    assert actual == ["line", "points", "band", "bars", "image", "guide", "beyond"]


def test_variance_fingerprints_are_pinned():
    values = np.ones(2)
    known_variance = KnownVariance(Observations(values[None], values))
    functions = [
        CONSTANT_VARIANCE,
        PowerVariance(0, 2.0),
        PowerVariance(None, 1.0),
        SmoothVariance(0, values, values),
        known_variance,
        EffectiveVariance(CONSTANT_VARIANCE, 1.0, known_variance),
    ]
    expected = ["Size", "0 2.0", "None 1.0", "Smooth", "Listed", "Effective"]
    assert [function.fingerprint for function in functions] == expected
