"""Synthetic instrument exports of one assay, with one file for each day."""

from datetime import date, timedelta

import numpy as np

STANDARD_CONCENTRATIONS = (1, 2, 5, 20, 100, 250, 800, 1000)
QC_CONCENTRATIONS = (3, 400, 750)
UNKNOWN_CONCENTRATIONS = (12, 340)
FIRST_RUN_DATE = date(2026, 11, 1)


def write_daily_runs(output_directory, day_count=20, daily_slope_loss=0.006, name_template="run-{date}.csv", seed=0):
    """Create `output_directory`, write one CSV file for each day into it, and return it.

    The calibration slope starts at 0.0105 and decreases by the fraction `daily_slope_loss` each day. The relative
    standard deviation of the noise is 3%. `name_template` may use the fields `date` and `number`, which starts at 1.
    """
    rng = np.random.default_rng(seed)
    output_directory.mkdir()
    samples = [
        *(("Standard", concentration) for concentration in STANDARD_CONCENTRATIONS * 2),
        *(("QC", concentration) for concentration in QC_CONCENTRATIONS * 2),
        *(("Unknown", concentration) for concentration in UNKNOWN_CONCENTRATIONS),
    ]
    for day_index in range(day_count):
        slope = 0.0105 * (1 - daily_slope_loss) ** day_index
        lines = ["Sample Name,Sample Type,Nominal Conc,Area Ratio"]
        for sample_index, (sample_type, concentration) in enumerate(samples):
            area_ratio = (0.0008 + slope * concentration) * (1 + 0.03 * rng.normal())
            nominal_concentration = "" if sample_type == "Unknown" else concentration
            lines.append(f"S{sample_index},{sample_type},{nominal_concentration},{area_ratio:.6g}")
        file_name = name_template.format(date=FIRST_RUN_DATE + timedelta(day_index), number=day_index + 1)
        (output_directory / file_name).write_text("\n".join(lines), encoding="utf-8")
    return output_directory
