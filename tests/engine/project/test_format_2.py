"""Compatibility tests for format-2 project files.

format-2.json holds, for each project, the results of the release that wrote it. `stated` results follow from
the file's data, stated settings and frozen choices, and must never change. `automatic` results also depend on
automatic model or noise selection. A result's key is `name`, or `group/name` in a grouped project.
"""

import json
import re
from pathlib import PureWindowsPath
from zipfile import ZipFile

import numpy as np
import pytest

from engine import pipeline
from engine.cli import run_analyze_command
from tests.support.outputs import run_analyze_json
from tests.support.paths import PROJECTS_DIRECTORY
from tests.support.project_files import open_document, resave_project

EXPECTED = json.loads((PROJECTS_DIRECTORY / "format-2.json").read_text(encoding="utf-8"))
# Every custom title and series name in the styled projects starts with "Styled", and every custom color with #a1b.
STYLE_MARKER = re.compile(r"Styled (?:title|x|y|series) \d+|#a1b[0-9a-f]{3}")


def get_project_path(name):
    return PROJECTS_DIRECTORY / f"{name}.polysweep"


def select_fields(records, *keys):
    return [[record[key] for key in keys] for record in records or ()]


def extract_curve_results(output):
    """Return the non-empty results of one curve from its `analyze --json` object."""
    sweep, model = output["sweep"] or {}, output["model"] or {}
    selected_families = (candidate["family"] for candidate in output["rivals"] or () if candidate["chosen"])
    results = {
        "row_count": output["data"]["rows_used"],
        "excluded_lines": [row["line"] for row in output["data"]["rows_left_out"]],
        "y_mean": output["data"]["y_mean"],
        "outlier_lines": output["data"]["suspects"],
        "noise": output["noise"] and [output["noise"][key] for key in ("weighted", "correlation")],
        "low_degree_validation_mse": sweep.get("validation_mse", [])[:3],
        "family": model.get("family") or next(selected_families, None),
        "degree": model.get("degree") if model else sweep.get("selected_degree"),
        "fit": model and [model[key] for key in ("x_scale", "y_scale", "terms", "rows", "rss")],
        "test_score": model.get("test_mse") and [model["test_mse"], model["test_interval"]],
        "parameters": {
            name: [parameter[key] for key in ("value", "standard_error", "low", "high")]
            for name, parameter in (model.get("parameters") or {}).items()
        },
        "predictions": select_fields(output["predictions"], "y", "low", "high"),
        "inverses": [select_fields(row["solutions"], "x", "low", "high") for row in output["inverses"] or ()],
        "first_unknowns": select_fields(output["replicates"], "name", "result", "low", "high")[:3],
        "accepted": (output["acceptance"] or {}).get("passed"),
        "comparison": output.get("comparison") and [output["comparison"][key] for key in ("f", "df", "shared")],
    }
    return {key: value for key, value in results.items() if value not in (None, [], {})}


def collect_results(path):
    """Return the results of the project at `path`, with the test set status that it has before `analyze` runs."""
    output = run_analyze_json(path)
    evaluator = open_document(path).make_evaluator()
    results = extract_curve_results(output)
    if not output["groups"]:
        results["test_set_status"] = evaluator.get(pipeline.get_test_set_status)
    for group in output["groups"] or ():
        status = {"test_set_status": evaluator.for_group(group["name"]).get(pipeline.get_test_set_status)}
        results |= {f"{group['name']}/{key}": value for key, value in (extract_curve_results(group) | status).items()}
    return results


def collect_style_markers(path, output_directory):
    """Export the figures as SVG, and return the custom titles, series names and colors in each file."""
    run_analyze_command([str(path), "--figures", str(output_directory), "--format", "svg"])
    return {
        file.stem: ", ".join(sorted(set(STYLE_MARKER.findall(file.read_text(encoding="utf-8")))))
        for file in sorted(output_directory.iterdir())
    }


def read_project_json(path):
    """Return project.json, with arrays inlined and each source path reduced to its file name."""
    with ZipFile(path) as archive:

        def resolve_references(record):
            for key, value in record.items():
                if isinstance(value, str) and value.startswith("arrays/"):
                    record[key] = np.frombuffer(archive.read(value), f"<{value[-2:]}").tolist()
                elif key == "path" and value:
                    record[key] = PureWindowsPath(value).name
            return record

        return json.loads(archive.read("project.json"), object_hook=resolve_references)


def assert_contains(actual, expected, location, tolerance):
    """Assert that two JSON values are equal within a relative `tolerance`. Objects in `actual` may have extra keys."""
    if isinstance(expected, dict):
        assert expected.keys() <= actual.keys(), location
        for key, value in expected.items():
            assert_contains(actual[key], value, f"{location}.{key}", tolerance)
    elif isinstance(expected, list):
        assert len(actual) == len(expected), location
        for index, value in enumerate(expected):
            assert_contains(actual[index], value, f"{location}[{index}]", tolerance)
    elif isinstance(expected, float):
        assert actual == pytest.approx(expected, rel=tolerance, abs=tolerance * 1e-6, nan_ok=True), location
    else:
        assert actual == expected, location


@pytest.mark.parametrize("is_resaved", [False, True], ids=["original", "resaved"])
@pytest.mark.parametrize("name", EXPECTED)
def test_project_gives_recorded_results(name, is_resaved, tmp_path):
    path = get_project_path(name)
    results = collect_results(resave_project(path, tmp_path / path.name) if is_resaved else path)
    assert_contains(results, EXPECTED[name]["stated"], "stated", tolerance=1e-5)
    assert_contains(results, EXPECTED[name]["automatic"], "automatic", tolerance=1e-5)


@pytest.mark.parametrize("name", EXPECTED)
def test_resaving_preserves_file_contents(name, tmp_path):
    path = get_project_path(name)
    original = read_project_json(path)
    resaved = read_project_json(resave_project(path, tmp_path / path.name))
    assert original["version"] == 2
    assert_contains(resaved["project"], original["project"], "project", tolerance=0)
    # The log is append-only.
    del resaved["log"]["entries"][len(original["log"]["entries"]) :]
    assert_contains(resaved["log"], original["log"], "log", tolerance=0)


@pytest.mark.parametrize("name", [name for name in EXPECTED if "styles" in EXPECTED[name]])
def test_exported_figures_use_saved_styles(name, tmp_path):
    style_markers = collect_style_markers(get_project_path(name), tmp_path)
    assert_contains(style_markers, EXPECTED[name]["styles"], "styles", tolerance=0)
