"""Transforms, which turn the tables as read into the table to analyze.

definitions        the transforms, as immutable settings
runner             application of a sequence of transforms
transformed_table  the table that they operate on, with the provenance of its rows and columns
reshape            stacking of files and columns, and filling down
plates             unpivoting of a microplate by its layout
column_evaluator   evaluation of a formula over a table
comparisons        the comparison operators of such a formula
presets            common computed columns
settings_updates   updates of the settings that depend on the transforms
"""
