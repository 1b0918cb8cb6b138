"""The export of the final model's equation as typeset text, LaTeX, Python, C or an Excel formula."""
