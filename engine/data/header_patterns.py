"""Regular expressions that infer a column's role from the words of its lowercase header."""

import re


def _compile_words(alternatives: str) -> re.Pattern[str]:
    """Compile `alternatives` to match whole words only. Unlike with a regex word boundary, a digit ends a word."""
    return re.compile(rf"(?<![^\W\d])(?:{alternatives})(?![^\W\d])")


AMOUNT_HEADER_PATTERN = _compile_words(
    r"conc\w*|konz\w*|amount|amt|dos(e|is|age)|nominal|added|spiked?|copies|copy number|quantity|substrate|濃度"
    r"|[fpnµμumk]?(g|mol|iu|u) ?/ ?[µμumd]?l|[pnµμu]m\)"
)
"""A concentration or a dose, by its name or its unit."""

NOMINAL_HEADER_PATTERN = _compile_words("nominal|known|expected|theoretical|specified|std|standard|actual")
"""A value that is known by design."""

CALCULATED_HEADER_PATTERN = _compile_words(
    "calc|calculated|computed|found|measured|observed|final|back|interpolated|predicted|accuracy"
)
"""A value that an instrument's software derived from its own calibration."""

TIME_OR_SPECTRAL_HEADER_PATTERN = _compile_words(
    "time|zeit|t|date|years?|months?|weeks?|days?|hours?|minutes?|seconds?|age|cycles?|wave ?(length|number)?|frequency"
)
"""The independent variable of a time series or a spectrum."""

RESPONSE_HEADER_PATTERN = _compile_words(
    r"response|signal|ratio|abs|absorb\w*|od|optical|fluor\w*|lumin\w*|rfu|rlu|cq|ct|yield|mpg|吸光度"
)
"""Strong evidence of a dependent variable."""

RAW_MEASUREMENT_HEADER_PATTERN = _compile_words(
    "area|peak|resp|raw|intensity|counts?|cps|reading|value|rate|density|output"
)
"""An unprocessed reading, which is weaker evidence of a dependent variable."""

RATIO_HEADER_PATTERN = _compile_words("ratio")
"""A response that is already normalized."""

AUXILIARY_HEADER_PATTERN = _compile_words("is|istd|internal|blank|background|rt|retention")
"""A measurement that accompanies the response: an internal standard, a blank or a retention time."""

UNCERTAINTY_HEADER_PATTERN = _compile_words(
    r"sd|se|sem|st ?d ?(dev|err)\w*|stdev|deviation|sigma|σ"
    r"|err|errors?|unc|uncert\w*|r ?sd|cv|^u ?\(.*|^[uwd][xy]$|^(w|std)$"
)
"""An absolute or relative uncertainty, or a weight."""

RELATIVE_UNCERTAINTY_HEADER_PATTERN = re.compile(r"%|(?<![a-z])(cv|r ?sd|rel\w*)(?![a-z])|^(w[xy]?|std)$")
"""An uncertainty that is not a standard deviation: a percentage, a weight, or "std", which may mean "standard"."""

DILUTION_HEADER_PATTERN = _compile_words("dilution|dil|df|multiplier")
"""Any mention of a dilution. `sample_columns` requires a stricter match before it multiplies results by a column."""

IDENTIFIER_HEADER_PATTERN = _compile_words(
    r"^(id|idx|index|no|nr|num|number|n|row|line|obs|record|sample|run|rep|replicate|repeat|trial|batch|lot|plate|well"
    r"|pt|well (row|col)\w*|vial|injection|inj|seq|subject|patient|serial|unnamed.*|#)\W*$"
    r"|(id|no|nr|number|#)\W*$"
)
"""A number that identifies a row instead of measuring it."""
