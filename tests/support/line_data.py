"""CSV text of a straight line with deterministic noise."""


def format_line_csv(slope=2, row_count=60, header="x,y", first_x=1):
    """Return CSV text of `y = slope * x ± 0.1` at `row_count` consecutive integers, with alternating signs."""
    x_values = range(first_x, first_x + row_count)
    return f"{header}\n" + "".join(f"{x},{slope * x + (-1) ** x / 10}\n" for x in x_values)


LINE_CSV = format_line_csv(first_x=0)
"""60 rows of `y = 2x ± 0.1`, for x from 0 to 59."""
