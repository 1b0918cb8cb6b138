"""The formula language of simulations, custom models and computed columns. User input is never executed as code.

`lexer` and `parser` turn text into a tree of `nodes`, `evaluator` computes its value, and `printers` formats it as
plain text, HTML, LaTeX, Excel, Python or C. `formula` specializes expressions to functions of the predictors.
"""
