"""The notation of exported equations in plain text, HTML and LaTeX."""

import shutil
import subprocess

import pytest

from engine.export.code.latex import format_latex_name
from engine.expressions.printers import HTML_SYNTAX, LATEX_SYNTAX, PLAIN_SYNTAX, ExpressionPrinter
from tests.support.generated_code import HANDWRITTEN_EXPRESSIONS, RANDOM_EXPRESSIONS, parse_expression


def format_formula(formula, syntax, x_name="x"):
    return ExpressionPrinter(syntax, [x_name], None).format_expression(parse_expression(formula))


@pytest.mark.parametrize("formula", ["1 - 2*x + 3*x^2", "-x^2", "1/(2*x)", "(x - 1)^2/3", "2^(x^3)", "1 - (x + 2)"])
def test_plain_text_has_no_redundant_parentheses(formula):
    assert format_formula(formula, PLAIN_SYNTAX) == formula


@pytest.mark.parametrize(
    ("syntax", "expected"),
    [
        pytest.param(HTML_SYNTAX, "((x − 5×10<sup>−10</sup>) / 2)&nbsp;x × 3", id="html"),
        pytest.param(LATEX_SYNTAX, r"\frac{x - 5 \times 10^{-10}}{2}\,x \times 3", id="latex"),
    ],
)
def test_typeset_product_is_unambiguous(syntax, expected):
    assert format_formula("(x - 5e-10) / 2 * x * 3", syntax) == expected


@pytest.mark.parametrize(
    ("name", "expected"), [("λ", r"{\lambda}"), ("c (µg/m²)", r"\textit{c ($\mu$g/m$^{2}$)}"), ("重さ", None)]
)
def test_name_is_converted_to_latex(name, expected):
    assert format_latex_name(name) == expected


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
def test_latex_compiles(tmp_path):
    names = ["λ", "Δ T (°C)", "x²³₁", "µg/m²", "Größe é", '#$%&_{}\\^~<>|"`--', "a\nb", "Ω±‰", "ά", "℃"]
    printer = ExpressionPrinter(LATEX_SYNTAX, ["x"], lambda *_: "s")
    equations = [printer.format_expression(expression) for expression in HANDWRITTEN_EXPRESSIONS + RANDOM_EXPRESSIONS]
    equations += [format_formula("pi * x^2 * x", LATEX_SYNTAX, format_latex_name(name) or "x") for name in names]
    body = "\n\n".join(f"${equation}$" for equation in equations)
    document = rf"\documentclass{{article}}\begin{{document}}{body}\end{{document}}"
    (tmp_path / "equations.tex").write_text(document, encoding="ascii")
    subprocess.run(["pdflatex", "-halt-on-error", "equations.tex"], cwd=tmp_path, check=True, stdin=subprocess.DEVNULL)
    assert "Missing character" not in (tmp_path / "equations.log").read_text(encoding="latin-1")
