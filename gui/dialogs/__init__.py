"""Dialogs for files, questions, help, plot styles and figure export."""
