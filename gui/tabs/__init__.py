"""The tabs of the main window, one package each. A tab depends on the controller, and never on another tab."""
