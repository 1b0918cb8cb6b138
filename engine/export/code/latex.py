"""The conversion of column names to LaTeX that compiles without packages and prints each name literally."""

import re
import unicodedata

TEXT_MODE_ESCAPES = frozendict(
    {character: "\\" + character for character in "#$%&_{}"}
    | {"\\": r"\textbackslash{}", "^": r"\textasciicircum{}", "~": r"\textasciitilde{}", '"': r"\texttt{\char34}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "-": "{-}", "`": r"\`{}"}
    | {"–": "--", "—": "---", "’": "'", "ß": r"\ss{}", "ø": r"\o{}", "Ø": r"\O{}", "‰": r"\textperthousand{}"}
)
GREEK_LETTERS = "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΥΦΨΩ"
GREEK_COMMAND_NAMES = (
    "alpha beta gamma delta varepsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau upsilon varphi chi "
    "psi omega Gamma Delta Theta Lambda Xi Pi Sigma Upsilon Phi Psi Omega"
)
MATH_MODE_SYMBOLS = frozendict(
    {"°": r"^{\circ}", "·": r"\cdot", "×": r"\times", "±": r"\pm", "−": "-", "≤": r"\leq", "≥": r"\geq"}
    | {letter: "\\" + name for letter, name in zip(GREEK_LETTERS, GREEK_COMMAND_NAMES.split(), strict=True)}
)
ACCENT_COMMANDS = frozendict(
    zip("\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327", "`'^~=u.\"rHvc", strict=True)
)
"""The name of the LaTeX accent command for each Unicode combining character."""
SCRIPT_OPERATORS = frozendict({"<super>": "^", "<sub>": "_"})
"""The LaTeX operator for each Unicode decomposition tag that denotes a superscript or subscript."""


def _escape_character(character: str) -> str | None:
    """Return the text-mode LaTeX for `character`, or None if the default fonts cannot print it."""
    if character in TEXT_MODE_ESCAPES:
        return TEXT_MODE_ESCAPES[character]
    # NFKD maps the micro sign to mu, a superscript to its digit, and an accented letter to a letter and an accent.
    base, *suffixes = list(unicodedata.normalize("NFKD", character))
    decomposition_tag = unicodedata.decomposition(character).partition(" ")[0]
    if operator := SCRIPT_OPERATORS.get(decomposition_tag):
        is_supported = base in MATH_MODE_SYMBOLS or base.isascii()
        return f"${operator}{{{MATH_MODE_SYMBOLS.get(base, base)}}}$" if is_supported else None
    if base in MATH_MODE_SYMBOLS:
        return f"${MATH_MODE_SYMBOLS[base]}{''.join(filter(str.isascii, suffixes))}$"
    if base.isascii() and base.isalpha() and len(suffixes) == 1 and suffixes[0] in ACCENT_COMMANDS:
        return f"\\{ACCENT_COMMANDS[suffixes[0]]}{{{base}}}"
    if base.isspace():
        return " "
    return character if character.isascii() and character.isprintable() else None


def format_latex_name(name: str) -> str | None:
    """Return `name` as math-mode LaTeX, or None if the default fonts cannot print one of its characters.

    A single Latin or Greek letter becomes a math symbol, and any other name becomes italic text.
    """
    normalized_name = unicodedata.normalize("NFKC", name)
    if re.fullmatch("[A-Za-z]", normalized_name):
        return normalized_name
    if normalized_name.isalpha() and normalized_name in MATH_MODE_SYMBOLS:
        return f"{{{MATH_MODE_SYMBOLS[normalized_name]}}}"
    fragments = [_escape_character(character) for character in unicodedata.normalize("NFC", name)]
    if None in fragments:
        return None
    # Merge adjacent math fragments, because LaTeX reads "$$" as the start of display math.
    text = "".join(filter(None, fragments)).replace("$$", "{}")
    return rf"\textit{{{text}}}"
