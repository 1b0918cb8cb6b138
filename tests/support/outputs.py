"""The application's outputs as plain Python values."""

import json

from engine.cli import run_analyze_command


def run_analyze_json(*arguments):
    """Run `polysweep analyze --json` in this process, and return the parsed summary."""
    return json.loads(run_analyze_command([*map(str, arguments), "--json"]))


def get_table_columns(result_table):
    """Return the values of each column of a `ResultTable`, by column name."""
    return {column.name: list(column.values) for column in result_table.columns}
