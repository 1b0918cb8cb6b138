"""Results as toolkit-independent charts, tables and sentences, with a subpackage for each feature.

A subpackage should import only those before it in this order: data, noise, model_selection, inference, calibration,
bias_variance, groups, figures.

`plot_*` functions return a `Chart`, `tabulate_*` functions a `ResultTable`, and `summarize_*` functions a string.
They return None or an empty string where they do not apply to the data. `catalog` lists the plots.
"""
