"""Controls and result widgets that more than one tab uses."""
