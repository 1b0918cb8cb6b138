"""Small projects whose default analysis takes each route through `fit_dataset`."""

from dataclasses import replace

import numpy as np

from engine.data.column_settings import ColumnSettings
from engine.models.settings import ModelSettings
from tests.support.factories import make_project_from_tables, make_table

DOSES = np.repeat(1000 / 3.0 ** np.arange(8), 3)


def make_default_project(x, y, **other_columns):
    table = make_table(x=x, y=y, **other_columns)
    return make_project_from_tables(table, columns=ColumnSettings(x=("x",), y="y"))


def compute_sigmoid(x):
    return 0.05 + 3 / (1 + (30 / x) ** 1.2)


def make_weighted_line(rng):
    return make_default_project(DOSES, (0.02 + 2 * DOSES) * rng.normal(1, 0.05, len(DOSES)))


def make_weighted_sigmoid(rng):
    return make_default_project(DOSES, compute_sigmoid(DOSES) * rng.normal(1, 0.04, len(DOSES)))


def make_line_in_log_x(rng):
    return make_default_project(DOSES, 38 - 3.3 * np.log10(DOSES) + rng.normal(0, 0.15, len(DOSES)))


def make_line_with_outlier(rng):
    x = np.arange(1.0, 15)
    return make_default_project(x, 1 + 2 * x + rng.normal(0, 0.3, len(x)) + 9 * (x == 5))


def make_autocorrelated_line(rng):
    x, noise = np.linspace(0, 10, 200), rng.normal(size=200)
    for index in range(1, len(noise)):
        noise[index] += 0.8 * noise[index - 1]
    return make_default_project(x, 2 * x + noise)


def make_damped_wave(rng):
    x = rng.uniform(0, 10, 150)
    return make_default_project(x, np.where(x > 3, np.sin(4 * x) * np.exp(3 - x), 0) + rng.normal(0, 0.03, len(x)))


def make_uncertain_x(rng):
    x, sigma = np.linspace(1, 10, 12), rng.uniform(0.1, 0.3, 12)
    project = make_default_project(x + rng.normal(0, sigma), 2 * x + rng.normal(0, sigma), sigma=sigma)
    return replace(project, columns=replace(project.columns, weighting="sigma", y_sigma="sigma", x_sigma="sigma"))


def make_typed_formula(rng):
    return replace(make_weighted_sigmoid(rng), model=ModelSettings(family_key="formula", formula="c + a x / (b + x)"))


PROJECT_FACTORIES = [
    make_weighted_line,
    make_weighted_sigmoid,
    make_line_in_log_x,
    make_line_with_outlier,
    make_autocorrelated_line,
    make_damped_wave,
    make_uncertain_x,
    make_typed_formula,
]
