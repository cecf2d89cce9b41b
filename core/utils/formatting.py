"""Formatting of counts and numbers for display."""

from math import isnan

_THOUSANDS_SEPARATOR = "\N{NARROW NO-BREAK SPACE}"


def format_count(count: int, noun: str) -> str:
    """Return `count` followed by `noun`, which takes a plural s unless `count` is 1."""
    return f"{count} {noun}" if count == 1 else f"{count} {noun}s"


def format_number(value: float, digits: int = 4) -> str:
    """Return `value` with `digits` significant digits, or with all its integer digits if it has more. NaN is a dash."""
    if isnan(value):
        return "–"
    text = f"{value:.{digits}g}"
    # The rounded value decides, because rounding may add an integer digit.
    if abs(float(text)) >= 10**digits:
        return f"{value:,.0f}".replace(",", _THOUSANDS_SEPARATOR)
    return text


def format_mean_sd(mean: float, sd: float) -> str:
    """Return "`mean` ± `sd`", or only `mean` if the standard deviation `sd` is NaN."""
    if isnan(sd):
        return format_number(mean)
    return f"{format_number(mean)} ± {format_number(sd, 2)}"
