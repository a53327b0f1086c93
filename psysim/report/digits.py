"""Numbers as text, with no more digits than their Monte Carlo error supports."""

import math
from collections.abc import Iterable
from statistics import median_low

_FIGURES = 4  # significant ones, for a number that has no error to go by


def supported_decimals(se: float) -> int:
    """Return the decimal place of the first significant digit of a standard error."""
    return -int(f"{se:.0e}".partition("e")[2])


def has_error(mean: float, se: float) -> bool:
    # Anything smaller is the rounding of floats.
    return math.isfinite(se) and se > 1e-13 * abs(mean)


def usual_decimals(estimates: Iterable[tuple[float, float]]) -> int | None:
    """Return the decimals that suit most of some (mean, standard error) pairs."""
    finite = [(mean, se) for mean, se in estimates if math.isfinite(mean)]
    if places := [supported_decimals(se) for mean, se in finite if has_error(mean, se)]:
        return median_low(places)
    if all(mean == round(mean) for mean, _ in finite):
        return 0
    sizes = [abs(mean) for mean, _ in finite if mean]
    if max(sizes) > 1000 * median_low(sizes) or median_low(sizes) > 1000 * min(sizes):
        return None
    places_needed = max(len(f"{size:.12f}".rstrip("0").partition(".")[2]) for size in sizes)
    return min(_decimals_for(median_low(sizes)), places_needed or 99)


def _decimals_for(value: float) -> int:
    return _FIGURES - 1 - math.floor(math.log10(abs(value))) if value else 0


def decimals_of(mean: float, se: float, usual: int | None = None) -> int:
    """Return the decimals for one estimate: down to the first digit of its standard error.

    An error that starts with 1 or 2 gets a second digit where that matches the `usual` decimals.
    """
    if has_error(mean, se):
        own = supported_decimals(se)
        return own + (usual is not None and usual > own and se * 10.0**own < 2.95)
    if not math.isfinite(mean):
        return 0
    if (
        usual is not None
        and (round(mean, usual) or not mean)
        and (se != 0 or round(mean, usual) == mean)
    ):
        return usual
    own = max(_decimals_for(mean), 0)
    return next((places for places in range(own) if round(mean, places) == mean), own)


def number(value: float, decimals: int) -> str:
    """Return a value rounded to a decimal place, which may lie left of the point.

    >>> number(-0.0004, 3), number(1234.5, -1), number(3.14e-9, 10)
    ('0.000', '1230', '3.1e-09')
    """
    if not math.isfinite(value):
        return "" if math.isnan(value) else str(value)
    rounded = round(value, decimals)
    if rounded and ((decimals > 7 and abs(rounded) < 1e-4) or abs(rounded) >= 1e12):
        return f"{rounded:.{max(0, decimals + math.floor(math.log10(abs(rounded))))}e}"
    return f"{rounded:z.{max(decimals, 0) if rounded or decimals <= 7 else 0}f}"


def with_error(mean: float, se: float) -> str:
    """Return an estimate in running text.

    >>> with_error(0.11342, 0.0021), with_error(40.0, 0.0)
    ('0.113 (SE 0.002)', '40')
    """
    decimals = decimals_of(mean, se)
    error = f" (SE {number(se, decimals)})" if has_error(mean, se) else ""
    return number(mean, decimals) + error
