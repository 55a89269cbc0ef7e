"""The one quasi-Newton minimiser. Its caller evaluates, so any kernel can use it with any energy."""

import math
from typing import NamedTuple

import numpy as np

from cryomend.compiled import inline, routine

HISTORY = 6
_BEST, _SLOPE, _STEP, _SCALE, _STORED, _PACE, _EXPECTED, _REFUSED, _SIZE = range(9)
# After so many shortened steps a descent starts afresh: a new list of pairs can put its best value out of reach.
# A first step would only be repeated, so it may get far shorter.
_MOST_REFUSED, _MOST_REFUSED_AT_FIRST = 3, 10


class Descent(NamedTuple):
    point: np.ndarray
    """Where the caller evaluates next."""
    gradient: np.ndarray
    """Where the caller puts the gradient at `point`."""
    best: np.ndarray
    best_gradient: np.ndarray
    direction: np.ndarray
    steps: np.ndarray
    changes: np.ndarray
    factors: np.ndarray
    state: np.ndarray


def new_descent(size: int) -> Descent:
    rows = np.zeros((5 + 2 * HISTORY, size))
    point, gradient, best, best_gradient, direction = rows[:5]
    steps, changes = rows[5 : 5 + HISTORY], rows[5 + HISTORY :]
    return Descent(point, gradient, best, best_gradient, direction, steps, changes, np.zeros((2, HISTORY)), np.zeros(9))


@inline
def restart(descent: Descent, size: int, first_scale: float) -> None:
    """Begin a descent in the first `size` coordinates. The first step is the gradient times `first_scale`."""
    state = descent.state
    state[_SIZE] = size
    state[_BEST], state[_SCALE], state[_STORED], state[_PACE] = math.inf, first_scale, -1, -1


@inline
def lowest(descent: Descent) -> float:
    """The value at `descent.best`."""
    return descent.state[_BEST]


@routine
def _inner(a: np.ndarray, b: np.ndarray) -> float:
    total = 0.0
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@routine
def _combine(out: np.ndarray, a: np.ndarray, b: np.ndarray, of_b: float) -> None:
    for i in range(len(out)):
        out[i] = a[i] + of_b * b[i]


@routine
def _add(out: np.ndarray, b: np.ndarray, of_b: float) -> None:
    for i in range(len(out)):
        out[i] += of_b * b[i]


@inline
def pace(descent: Descent) -> float:
    """The recent fall in value for each step, by which the caller judges convergence."""
    return descent.state[_EXPECTED]


@routine
def advance(descent: Descent, value: float, longest: float) -> float:
    """Take in the value at `point` and move it on, no coordinate by more than `longest`. Returns the `pace`."""
    if begin_step(descent, value):
        end_step(descent, descent.state[_SCALE], longest)
    return pace(descent)


@routine
def begin_step(descent: Descent, value: float) -> bool:
    """Whether `point` is accepted. If not, it has been drawn back.

    If so, the caller may precondition `direction` and must then call `end_step`.
    """
    point, gradient, best, best_gradient, direction, steps, changes, factors, state = descent
    stored, size = int(state[_STORED]), int(state[_SIZE])
    point, gradient, direction = point[:size], gradient[:size], direction[:size]
    if stored >= 0 and not value <= state[_BEST] + 1e-4 * state[_STEP] * state[_SLOPE]:
        expected = -state[_STEP] * state[_SLOPE]
        parabola = 0.5 * expected / (value - state[_BEST] + expected)
        state[_STEP] *= min(parabola, 0.5) if parabola > 0.1 else 0.1
        state[_REFUSED] += 1
        if state[_REFUSED] == (_MOST_REFUSED if stored else _MOST_REFUSED_AT_FIRST):
            state[_STEP], state[_STORED] = 0.0, -1
        _combine(point, best, direction, state[_STEP])
        state[_EXPECTED] = max(state[_PACE], expected) if expected > 1e-7 else 0.0
        return False
    if stored < 0:
        stored = 0
    else:
        fall = state[_BEST] - value
        state[_PACE] = fall if state[_PACE] < 0 else 0.7 * state[_PACE] + 0.3 * fall
        slot = stored % HISTORY
        _combine(steps[slot][:size], point, best, -1.0)
        _combine(changes[slot][:size], gradient, best_gradient, -1.0)
        curvature = _inner(steps[slot][:size], changes[slot])
        factors[0, slot] = 1 / curvature if curvature > 1e-12 else 0.0
        if curvature > 1e-12:
            state[_SCALE] = curvature / _inner(changes[slot][:size], changes[slot])
        stored += 1
    state[_BEST], state[_STORED], state[_REFUSED] = value, stored, 0
    state[_EXPECTED] = state[_PACE] if stored > 3 else math.inf
    for i in range(len(point)):
        best[i], best_gradient[i], direction[i] = point[i], gradient[i], -gradient[i]
    for past in range(stored - 1, max(0, stored - HISTORY) - 1, -1):
        slot = past % HISTORY
        factors[1, slot] = factors[0, slot] * _inner(direction, steps[slot])
        _add(direction, changes[slot], -factors[1, slot])
    return True


@routine
def end_step(descent: Descent, scale: float, longest: float) -> None:
    """`scale` is the inverse of the curvature, in directions that the remembered steps have not explored."""
    point, gradient, best, _, direction, steps, changes, factors, state = descent
    stored, size = int(state[_STORED]), int(state[_SIZE])
    point, direction = point[:size], direction[:size]
    for i in range(len(point)):
        direction[i] *= scale
    for past in range(max(0, stored - HISTORY), stored):
        slot = past % HISTORY
        _add(direction, steps[slot], factors[1, slot] - factors[0, slot] * _inner(direction, changes[slot]))
    largest = longest
    for i in range(len(point)):
        largest = max(largest, abs(direction[i]))
    state[_STEP], state[_SLOPE] = longest / largest, _inner(direction, gradient)
    _combine(point, best, direction, state[_STEP])
