"""Estimates from sums of table rows: each answer adds its item's curve over a grid of abilities.

Each kernel takes the answers at positions `first` to `count` − 1 into the active examinees' `sums`,
which begin as `prior`. Where the grid will not do it gives infinity, and returns how often.
"""

import numpy as np

from psysim.irt.item_kernels import exp, inline, lean_kernel

# Between two nodes, a curve is the polynomial through those two and MARGIN more on either side.
MARGIN = 4
_POINTS = 2 * MARGIN + 2
_OFFSETS = np.arange(_POINTS) - MARGIN - 0.5
_COEFFICIENTS = np.linalg.inv(np.vander(_OFFSETS, increasing=True)).copy()
_POWERS = np.arange(1, _POINTS + 1)
_CELL_WEIGHTS = ((0.5**_POWERS - (-0.5) ** _POWERS) / _POWERS) @ _COEFFICIENTS
# The integral up to a cell's middle is the sum of the values before its points, plus these.
_MIDDLE_WEIGHTS = 1 - _CELL_WEIGHTS.cumsum() - ((-0.5) ** _POWERS / _POWERS) @ _COEFFICIENTS

_NEGLIGIBLE = 1e-6  # posterior density × SD at an end of the grid
SPACING_PER_SD = 1.2  # the trapezoid rule misses a normal density by 2·exp(−2π²·SD²/spacing²)
_DROPPED = np.float32(1e-10)


@inline
def add_answers(
    total: np.ndarray,
    table: np.ndarray,
    prior: np.ndarray,
    items: np.ndarray,
    scores: np.ndarray,
    first: int,
    count: int,
) -> None:
    if first == 0:
        for node in range(len(total)):
            total[node] = prior[node]
    for position in range(first, count):
        if scores[position] >= 0:
            curve = table[items[position], scores[position]]
            for node in range(len(total)):
                total[node] += curve[node]


@lean_kernel
def means_from_logs(
    sums: np.ndarray,
    table: np.ndarray,
    prior: np.ndarray,
    items: np.ndarray,
    scores: np.ndarray,
    active: np.ndarray,
    first: int,
    count: int,
    grid: np.ndarray,
    open_ended: bool,
    theta: np.ndarray,
    sd: np.ndarray,
) -> int:
    """EAP (Bock and Mislevy, 1982): Σ θ·w / Σ w and its SD, where `sums` holds log w."""
    outside, spacing = 0, grid[1] - grid[0]
    for row in active:
        total = sums[row]
        add_answers(total, table, prior, items[row], scores[row], first, count)
        peak = total[0]
        for node in range(len(total)):
            peak = total[node] if total[node] > peak else peak
        mass, moment, square = 0.0, 0.0, 0.0
        for node in range(len(total)):
            weight = exp(total[node] - peak)
            mass += weight
            moment += weight * grid[node]
            square += weight * grid[node] * grid[node]
        mean = moment / mass
        spread = abs(square / mass - mean * mean) ** 0.5
        theta[row], sd[row] = mean, spread
        edge = (total[0] if total[0] > total[-1] else total[-1]) - peak
        if open_ended and edge > -30 and exp(edge) * (spread / spacing + 1) > _NEGLIGIBLE * mass:
            theta[row] = np.inf
            outside += 1
    return outside


@lean_kernel
def means_from_products(
    sums: np.ndarray,
    table: np.ndarray,
    prior: np.ndarray,
    items: np.ndarray,
    scores: np.ndarray,
    active: np.ndarray,
    first: int,
    count: int,
    grid: np.ndarray,
    open_ended: bool,
    theta: np.ndarray,
    sd: np.ndarray,
) -> int:
    """EAP from products of probabilities, in single or double precision. It needs no exponentials.

    Weights start huge and only shrink. So while their sum is above 10, all that was dropped as too
    small is under 1e-8 of it. Past that, or if the grid proves coarse, the result is left open.
    """
    outside, spacing, zero = 0, grid[1] - grid[0], np.float32(0)
    for row in active:
        weights = sums[row]
        if first == 0:
            for node in range(len(weights)):
                weights[node] = prior[node]
        for position in range(first, count):
            if scores[row, position] >= 0:
                curve = table[items[row, position], scores[row, position]]
                for node in range(len(weights)):
                    weight = weights[node] * curve[node]
                    weights[node] = weight if weight > _DROPPED else zero
        mean, variance, mass = (
            theta[row] if grid[0] < theta[row] < grid[-1] else grid[0],
            zero,
            zero,
        )
        for _ in range(2):  # moments about a far centre lose digits, so those are taken again
            centre, mass, moment, square = np.float32(mean), zero, zero, zero
            for node in range(len(weights)):
                offset = grid[node] - centre
                mass += weights[node]
                moment += weights[node] * offset
                square += weights[node] * offset * offset
            scale = 1 / (mass + 1e-30)
            shift = moment * scale
            mean, variance = float(centre) + shift, square * scale - shift * shift
            if shift * shift < 9 * variance:
                break
        spread = abs(variance) ** 0.5
        theta[row], sd[row] = mean, spread
        edge = (weights[0] + weights[-1]) * (spread + spacing) > _NEGLIGIBLE * mass * spacing
        if mass < 10 or (open_ended and (edge or spread * SPACING_PER_SD < spacing)):
            theta[row] = np.inf
            outside += 1
    return outside


@inline
def _fit_cell(gradient: np.ndarray, cell: int, polynomial: np.ndarray) -> None:
    window = gradient[cell - MARGIN :]
    for power in range(_POINTS):
        value = 0.0
        for point in range(_POINTS):
            value += _COEFFICIENTS[power, point] * window[point]
        polynomial[power] = value


@inline
def _root(polynomial: np.ndarray, left: float, right: float) -> float:
    """Return where the polynomial falls through 0 on ±½, by Newton's method within a bracket."""
    low, high, x = -0.5, 0.5, left / (left - right) - 0.5
    for _ in range(40):
        value, slope = 0.0, 0.0
        for power in range(_POINTS - 1, -1, -1):
            slope = slope * x + value
            value = value * x + polynomial[power]
        low, high = (x, high) if value > 0 else (low, x)
        step = value / slope if slope < 0 else 2.0
        if abs(step) < 3e-4:
            return x - step
        x = x - step if low < x - step < high else (low + high) / 2
    return x


@inline
def _height(gradient: np.ndarray, cell: int, polynomial: np.ndarray, x: float) -> float:
    """Return the integral of the gradient up to `x` in a cell: the objective, in some unit."""
    height, inside = 0.0, 0.0
    for node in range(cell - MARGIN):
        height += gradient[node]
    for point in range(_POINTS):
        height += _MIDDLE_WEIGHTS[point] * gradient[cell - MARGIN + point]
        inside = (inside + polynomial[_POINTS - 1 - point] / (_POINTS - point)) * x
    return height + inside


@lean_kernel
def highest_peaks(
    sums: np.ndarray,
    table: np.ndarray,
    prior: np.ndarray,
    items: np.ndarray,
    scores: np.ndarray,
    active: np.ndarray,
    first: int,
    count: int,
    grid: np.ndarray,
    open_ended: bool,
    theta: np.ndarray,
    scratch: np.ndarray,
) -> int:
    """The global maximum of a penalised log-likelihood, where `sums` holds its gradient.

    Candidates are the ends of the range and every fall of the gradient through 0. Working on the
    gradient keeps nearly flat peaks exact. Sums three grids wide also hold Warm's I and J.
    """
    nodes, outside = len(grid), 0
    last = nodes - MARGIN - 1
    polynomial = scratch[nodes:]
    for row in active:
        gradient = total = sums[row]
        add_answers(total, table, prior, items[row], scores[row], first, count)
        if len(total) > nodes:
            gradient, information, bias = scratch, total[nodes:], total[2 * nodes :]
            for node in range(nodes):
                gradient[node] = total[node] + bias[node] / (2 * information[node] + 1e-300)
        # Counted over the whole row, which vectorises. One fall and no rise is the usual case.
        rising, places = 0, 0
        for node in range(nodes):
            rising += gradient[node] > 0
            places += node if gradient[node] > 0 else 0
        single = 2 * places == rising * (rising - 1)
        if single and MARGIN < rising <= last:
            start, stop = rising - 1, rising
        else:
            start, stop = MARGIN - 1, last + 1
        best, highest = 0.0, -1e300
        for node in range(start, stop):
            at_low, at_high = node < MARGIN, node == last
            if (at_low or gradient[node] > 0) and (at_high or gradient[node + 1] <= 0):
                cell = node + at_low - at_high
                _fit_cell(gradient, cell, polynomial)
                if at_low or at_high:
                    x, peak = at_high - 0.5, grid[node + at_low]
                else:
                    x = _root(polynomial, gradient[cell], gradient[cell + 1])
                    peak = grid[cell] + (x + 0.5) * (grid[cell + 1] - grid[cell])
                height = 0.0 if single else _height(gradient, cell, polynomial, x)
                if height > highest:
                    best, highest = peak, height
        theta[row] = best
        if open_ended and (gradient[MARGIN] <= 0 or gradient[last] > 0):
            theta[row] = np.inf
            outside += 1
    return outside
