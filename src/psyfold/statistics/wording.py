"""Figures as every sentence, table and terminal shows them."""

import math
import re
from collections.abc import Callable, Mapping

from psyfold.statistics.summary import Estimate, Ranking, TargetDescription


def main_name(target: TargetDescription, ranking: Ranking) -> str:
    """Name the main metric, as in `AUC within sites`."""
    return target["titles"][target["main"]] + ("" if ranking == "pooled" else f" within {ranking}s")


def capital(text: str) -> str:
    """Start with a capital, unless the first word has a case of its own, as `sMCI` or `dx=1`."""
    return text[0].upper() + text[1:] if re.match(r"[a-zß-ÿ-]+(?![\w=-])", text) else text


def number(value: float | None, spec: str = ".2f", sign: str = "") -> str:
    return "n/a" if value is None else format(value, f"{sign}z{spec}").replace("-", "−")


def percent(fraction: float | None) -> str:
    return number(fraction and 100 * fraction, ".1f")


def share(fraction: float | None) -> str:
    """Such as `47%`, with the digits that a rare or nearly certain thing needs."""
    if fraction is None:
        return "n/a"
    rarer = max(min(fraction, 1 - fraction), 1e-6)
    return f"{round(100 * fraction, -1 - math.floor(math.log10(rarer))):g}%"


def with_interval(
    estimate: Estimate, form: Callable[[float | None], str] = number, sign: str = ""
) -> str:
    """Such as `0.81 [0.65, 0.92]`. With a `sign` of +, a positive value shows it."""
    value, low, high = map(form, (estimate["value"], estimate["low"], estimate["high"]))
    value = sign + value if value[0].isdigit() else value
    return value if estimate["low"] is None else f"{value} [{low}, {high}]"


def metric_format(metric: str, value: float | None) -> str:
    """Give an error three significant figures, since it is in the outcome's units."""
    if metric == "mae" and value:
        return f",.{max(0, 2 - math.floor(math.log10(value)))}f"
    return ".3f" if metric == "brier" else ".2f"


def metric_with_interval(estimates: Mapping[str, Estimate], metric: str) -> str:
    spec = metric_format(metric, estimates[metric]["value"])
    return with_interval(estimates[metric], lambda value: number(value, spec))


def p_value(p: float | None) -> str:
    if p is None:
        return "n/a"
    return "< 0.001" if p < 0.001 else "> 0.999" if p > 0.999 else f"{p:.3f}"


def p_is(p: float | None) -> str:
    """Such as `p = 0.012`."""
    return f"p {text}" if (text := p_value(p)).startswith(("<", ">")) else f"p = {text}"
