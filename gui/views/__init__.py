"""The parts of a tab that display results and offer actions on them: plots, tables, bars and their layout."""
