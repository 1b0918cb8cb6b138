"""Plot descriptions that are independent of any analysis and of any drawing library.

A `chart` describes a plot in data coordinates. `style_overrides` applies the user's style to it, `grid` arranges
several charts as panels, and `scene` reduces a chart to the primitives that the window and the exports draw.
"""
