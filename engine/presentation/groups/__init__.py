"""Plots, tables and summaries of all groups together.

These nodes reach the nodes of a single group only through `map_groups` or `context.for_group`. Their results therefore
do not depend on the group in view, and are cached once. The nodes named `*_for_view` are the exception: they switch
between the result of the group in view and that of all groups.
"""
