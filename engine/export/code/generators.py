"""Code generators that convert a model expression to a Python function, a C function or an Excel formula."""

import keyword
import re
import unicodedata
from dataclasses import dataclass
from functools import cached_property
from itertools import filterfalse
from string import ascii_uppercase

import numpy as np

from engine.arrays import FloatArray
from engine.data.predictors import Predictor
from engine.errors import require
from engine.expressions.evaluator import evaluate_expression
from engine.expressions.nodes import (
    Call,
    Expression,
    FeatureReference,
    NumberLiteral,
    PiecewisePolynomial,
    walk_expression,
)
from engine.expressions.printers import C_SYNTAX, EXCEL_SYNTAX, PYTHON_SYNTAX, ExpressionPrinter, Syntax

MAX_EXCEL_FORMULA_LENGTH = 8192
RESERVED_WORDS = (
    # C's keywords, up to C23, and C++'s, since the function is often pasted there.
    "alignas alignof asm auto bool case catch char class const constexpr default delete do double enum explicit export "
    "extern false float friend goto inline int long mutable namespace new nullptr operator private protected public "
    "register restrict short signed sizeof static static_assert struct switch template this thread_local throw true "
    "typedef typename typeof typeof_unqual union unsigned using virtual void volatile xor "
    # Macros that compilers and their headers define.
    "complex errno far i386 linux math_errhandling near stderr stdin stdout sun unix "
    # Names that the generated code uses.
    "abs acos asin atan ceil cos cosh erf exp fabs floor fmax fmin log log10 log2 model np pow round sin sinh "
    "acosh asinh atanh special spline sqrt strcmp tan tanh ValueError"
)
PYTHON_SPLINE_TEMPLATE = """
# Each piece's start, then its coefficients of 1, t, t**2, ..., where t is the distance from that start.
PIECES = np.array([
{rows}
])


def spline(x):
    piece = PIECES[np.searchsorted(PIECES[1:, 0], x, side="right")]
    t = x - piece[..., 0]
    return sum(piece[..., k + 1] * t**k for k in range({coefficient_count}))
"""
C_SPLINE_TEMPLATE = """
/* Each piece's start, then its coefficients of 1, t, t^2, ..., where t is the distance from that start. */
static const double PIECES[{piece_count}][{coefficient_count} + 1] = {{
{rows}
}};

static double spline(double x)
{{
    int piece = 0;
    double y = 0.0;
    while (piece + 1 < {piece_count} && x >= PIECES[piece + 1][0])
        piece++;
    for (int k = {coefficient_count}; k > 0; k--)
        y = y * (x - PIECES[piece][0]) + PIECES[piece][k];
    return y;
}}
"""
TERM_SEPARATOR = "\n        "
"""The line break and indentation between the terms of the outermost sum, in Python and C."""


def build_safe_identifiers(names: list[str]) -> list[str]:
    """Convert `names` to distinct ASCII identifiers that are valid and not reserved in Python, C and C++."""
    identifiers: list[str] = []
    for index, name in enumerate(names):
        unaccented_name = "".join(filterfalse(unicodedata.combining, unicodedata.normalize("NFKD", name)))
        identifier = re.sub("[^A-Za-z0-9]+", "_", unaccented_name).strip("_")
        if not identifier[:1].isalpha():
            identifier = f"x{index + 1}"
        # An identifier with an uppercase prefix can be a C macro, such as NAN or M_PIl.
        if re.match("[A-Z][A-Z_]", identifier):
            identifier = identifier.lower()
        while identifier in identifiers or identifier in RESERVED_WORDS.split() or keyword.iskeyword(identifier):
            identifier += "_"
        identifiers.append(identifier)
    return identifiers


def _has_only_numeric_values(predictor: Predictor) -> bool:
    """Return whether `predictor` is numeric, or categorical with levels that are all numeric literals."""
    return all(re.fullmatch(r"-?(0|[1-9][0-9]*)(\.[0-9]*[1-9])?", level) for level in predictor.levels)


def _format_c_string(text: str) -> str:
    """Return a C string literal of `text` in UTF-8, with octal escapes so that the source encoding is irrelevant."""
    literal_bytes = {byte for byte in range(32, 127) if chr(byte) not in '"\\?'}
    return '"' + "".join(chr(byte) if byte in literal_bytes else f"\\{byte:03o}" for byte in text.encode()) + '"'


def _is_polynomial_node(node: Expression) -> bool:
    """Return whether `node` is an operation or leaf of a polynomial, which Python evaluates without numpy."""
    match node:
        case Call("^", (_, NumberLiteral(exponent))):
            return exponent >= 0 and exponent == int(exponent)
        case Call("/", (_, NumberLiteral())) | Call("+" | "-" | "*" | "neg") | NumberLiteral() | FeatureReference():
            return True
    return False


def _compute_limit_at_zero(expression: Expression) -> float | None:
    """Return the value of `expression` at x = 0 if it is finite although a subexpression is not, and otherwise None.

    This occurs in dose–response curves. The result is also None if `expression` uses a feature other than the first.
    """
    nodes = list(walk_expression(expression))
    if any(isinstance(node, FeatureReference) and node.index for node in nodes) or all(map(_is_polynomial_node, nodes)):
        return None
    value, *subexpression_values = (float(evaluate_expression(node, lambda _: 0.0)) for node in nodes)
    return value if np.isfinite(value) and not np.isfinite(subexpression_values).all() else None


def extract_spline_pieces(expression: Expression) -> FloatArray:
    """Return the pieces of the spline in `expression`, or an empty array if it contains no spline.

    The shape is (piece_count, 1 + coefficient_count): each piece's start, then its coefficients by ascending power.
    """
    for node in walk_expression(expression):
        if isinstance(node, PiecewisePolynomial):
            return np.column_stack([node.breakpoints[: len(node.coefficients)], node.coefficients])
    return np.empty((0, 0))


def _format_spline_definition(expression: Expression, template: str, row_template: str) -> str:
    """Fill `template` with the spline pieces of `expression`, or return "" if it contains no spline."""
    pieces = extract_spline_pieces(expression)
    if not len(pieces):
        return ""
    rows = "\n".join(row_template.format(", ".join(map(repr, piece))) for piece in pieces.tolist())
    return template.format(rows=rows, piece_count=len(pieces), coefficient_count=pieces.shape[1] - 1)


def _describe_predictor(predictor: Predictor) -> str:
    """Return the name of `predictor`, with its levels or its time encoding if it has any."""
    if predictor.levels:
        return f"{predictor.name}, one of {', '.join(predictor.levels)}"
    return f"{predictor.name} in {predictor.time_encoding}" if predictor.time_encoding else predictor.name


@dataclass(frozen=True)
class FunctionGenerator:
    """A generator of the source code of a function `model` that evaluates `expression`.

    The function has one argument per predictor. A categorical argument takes the label of a level, and the function
    converts it to indicator variables for all levels but the first.
    """

    expression: Expression
    response_name: str
    predictors: tuple[Predictor, ...]

    @cached_property
    def _arguments(self) -> dict[str, Predictor]:
        """The predictors by argument name, in argument order."""
        names = build_safe_identifiers([predictor.name for predictor in self.predictors])
        return dict(zip(names, self.predictors, strict=True))

    @property
    def argument_description(self) -> str:
        """A description of the predictor that each argument represents."""
        return "; ".join(f"{name} is {_describe_predictor(predictor)}" for name, predictor in self._arguments.items())

    @property
    def _comment(self) -> str:
        """The function's comment, without the characters of column names that could terminate a comment."""
        return re.sub(r"[^\w ;,.:=()%<>+/°-]", "_", f"Gives {self.response_name}, where {self.argument_description}.")

    def _format_expression(self, syntax: Syntax, features: list[str]) -> str:
        """Format the expression in `syntax`, where `features` contains the code for each feature."""
        printer = ExpressionPrinter(syntax, features, lambda _, argument: f"spline({argument})")
        return printer.format_expression(self.expression, TERM_SEPARATOR)

    def generate_python(self) -> str:
        """Return Python source code. It imports numpy unless the model is a polynomial in numeric predictors."""
        is_polynomial = all(map(_is_polynomial_node, walk_expression(self.expression)))
        needs_numpy = not is_polynomial or any(predictor.levels for predictor in self.predictors)
        lines = [f"def model({', '.join(self._arguments)}):", f"# {self._comment}"]
        features = []
        for name, predictor in self._arguments.items():
            is_numeric = _has_only_numeric_values(predictor)
            conversion = f"np.asarray({name}, {'np.float64' if is_numeric else 'np.str_'})"
            lines.append(f"{name} = {conversion}" if needs_numpy else f"{name} = {name} * 1.0  # not an integer")
            if literals := [level if is_numeric else repr(level) for level in predictor.levels]:
                lines += [
                    f"if not np.isin({name}, [{', '.join(literals)}]).all():",
                    f'    raise ValueError("{name} has a label that was not in the data")',
                ]
            features += [f"np.where({name} == {literal}, 1.0, 0.0)" for literal in literals[1:]] if literals else [name]

        result_code = self._format_expression(PYTHON_SYNTAX, features)
        function_code = "\n    ".join([*lines, "return (", f"    {result_code}", ")\n"])
        if _compute_limit_at_zero(self.expression) is not None:
            function_code = f'@np.errstate(divide="ignore")  # at 0 the curve has its limit\n{function_code}'
        scipy_import = "from scipy import special\n" if "special.erf(" in result_code else ""
        spline_code = _format_spline_definition(self.expression, PYTHON_SPLINE_TEMPLATE, "    [{}],")
        return f"import numpy as np\n{scipy_import}{spline_code}\n\n{function_code}" if needs_numpy else function_code

    def generate_c(self) -> str:
        """Return C source code. The function returns NAN for an unknown level of a categorical predictor."""
        declarations, lines, features = [], [], []
        for name, predictor in self._arguments.items():
            if _has_only_numeric_values(predictor):
                declarations.append(f"double {name}")
                comparisons = [f"({name} == {level})" for level in predictor.levels]
            else:
                declarations.append(f"const char *{name}")
                comparisons = [f"(strcmp({name}, {_format_c_string(level)}) == 0)" for level in predictor.levels]
            if comparisons:
                lines += [f"if (!({' || '.join(comparisons)}))", "    return NAN;"]
            features += [f"(double){comparison}" for comparison in comparisons[1:]] if comparisons else [name]

        body = "\n    ".join([*lines, f"return {self._format_expression(C_SYNTAX, features)};"])
        string_include = "" if all(map(_has_only_numeric_values, self.predictors)) else "#include <string.h>\n"
        spline_code = _format_spline_definition(self.expression, C_SPLINE_TEMPLATE, "    {{{}}},")
        return (
            f"#include <math.h>\n{string_include}{spline_code}\n"
            f"/* {self._comment} */\ndouble model({', '.join(declarations)})\n{{\n    {body}\n}}\n"
        )


def format_cell_reference(column_index: int) -> str:
    """Return the Excel reference to row 2 of the column at the zero-based `column_index`, such as "A2" or "AB2"."""
    prefix = format_cell_reference(column_index // 26 - 1).removesuffix("2") if column_index >= 26 else ""
    return f"{prefix}{ascii_uppercase[column_index % 26]}2"


def _format_spline_lookup(spline: PiecewisePolynomial, argument: str, columns: list[str]) -> str:
    """Return an Excel formula that evaluates every piece by Horner's rule and selects the one containing `argument`.

    `columns` contains an Excel array or range for each column of `extract_spline_pieces(spline)`.
    """
    starts, *coefficients, polynomial = columns
    for coefficient in reversed(coefficients):
        polynomial = f"({coefficient}+({argument}-{starts})*{polynomial})"
    return f"LOOKUP(MAX({argument},{spline.breakpoints[0]:.15G}),{starts},{polynomial})"


def _format_inline_spline(spline: PiecewisePolynomial, argument: str) -> str:
    """Return an Excel formula for `spline` that contains its pieces as array constants."""
    # The arrays are vertical: the row separator is a semicolon in nearly every locale, but the column separator varies.
    arrays = ["{" + ";".join(f"{value:.15G}" for value in column) + "}" for column in extract_spline_pieces(spline).T]
    return _format_spline_lookup(spline, argument, arrays)


def _format_tabulated_spline(spline: PiecewisePolynomial, argument: str) -> str:
    """Return an Excel formula for `spline` that reads its pieces from a table that starts at cell C2."""
    piece_count, column_count = extract_spline_pieces(spline).shape
    ranges = [f"${letter}$2:${letter}${piece_count + 1}" for letter in "CDEFGH"[:column_count]]
    return _format_spline_lookup(spline, argument, ranges)


def generate_excel_formula(expression: Expression, feature_count: int, decimal_mark: str = ".") -> str:
    """Return `expression` as an Excel formula that reads its `feature_count` features from the cells A2, B2, ….

    If a spline makes the formula too long, a tab-separated table of its pieces follows, and the text must be pasted
    at B2. Numbers and argument separators follow the locale that `decimal_mark` implies.

    Raises:
        InputError: If the formula exceeds `MAX_EXCEL_FORMULA_LENGTH` and contains no spline.
    """
    cells = [format_cell_reference(index) for index in range(feature_count)]
    pieces = extract_spline_pieces(expression)
    if (limit := _compute_limit_at_zero(expression)) is not None:
        # Excel has no infinity, so x = 0 needs its own branch.
        expression = Call("if", (FeatureReference(0), expression, NumberLiteral(limit)))
    text = "=" + ExpressionPrinter(EXCEL_SYNTAX, cells, _format_inline_spline).format_expression(expression)
    if len(text) > MAX_EXCEL_FORMULA_LENGTH:
        require(len(pieces), f"The formula is longer than Excel's limit of {MAX_EXCEL_FORMULA_LENGTH:,} characters.")
        formula = ExpressionPrinter(EXCEL_SYNTAX, cells, _format_tabulated_spline).format_expression(expression)
        table_rows = ("".join(f"\t{value:.15G}" for value in piece) + "\n" for piece in pieces)
        text = f"={formula}{''.join(table_rows)}"
    # In locales with a decimal comma, Excel separates arguments with semicolons.
    return text.replace(",", ";").replace(".", ",") if decimal_mark == "," else text
