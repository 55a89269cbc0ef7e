"""Backbone hydrogen bonds: a product of smooth steps in the N···O distance and in the angles at both ends."""

import math

import numpy as np

from cryomend.compiled import inline, routine
from cryomend.energy.vectors import at, blend, dot, minus, push, scaled

# N···O in Å: where a bond begins to count, and its usual length in proteins.
LONGEST, _IDEAL = 4.0, 2.9
# Cosines between N-H and N···O, and between C=O and O···N, at which a bond is nothing and at which it is whole.
_DONOR_RANGE, _ACCEPTOR_RANGE = (0.5, 1.0), (0.0, 0.8)
# N-H as a blend of the bonds from CA and from the previous C, and 1 / the length of C=O.
_FROM_ALPHA, _FROM_CARBONYL, _PER_CARBONYL = 0.70, 0.77, 1 / 1.23


@inline
def _step(x: float, zero: float, one: float) -> tuple[float, float]:
    t = min(max((x - zero) / (one - zero), 0.0), 1.0)
    return t * t * (3 - 2 * t), 6 * t * (1 - t) / (one - zero)


@routine
def hydrogen_bond_energy(
    pairs: np.ndarray, carbonyl: np.ndarray, share: np.ndarray, weight: float, xyz: np.ndarray, gradient: np.ndarray
) -> float:
    """`pairs` holds N and O, `carbonyl` the C that each is bonded to. CA follows N."""
    total = 0.0
    for row in range(len(pairs)):
        n, o = pairs[row, 0], pairs[row, 1]
        span = minus(at(xyz, o), at(xyz, n))
        squared = dot(span, span)
        if squared >= LONGEST**2:
            continue
        length = math.sqrt(squared + 1e-12)
        along = scaled(span, 1 / length)
        from_alpha, from_carbonyl = minus(at(xyz, n), at(xyz, n + 1)), minus(at(xyz, n), at(xyz, carbonyl[n]))
        donor = blend(from_alpha, _FROM_ALPHA, from_carbonyl, _FROM_CARBONYL)
        acceptor = blend(at(xyz, carbonyl[o]), _PER_CARBONYL, at(xyz, o), -_PER_CARBONYL)
        aim, facing = dot(donor, along), dot(acceptor, along)
        near, by_length = _step(length, LONGEST, _IDEAL)
        aimed, by_aim = _step(aim, *_DONOR_RANGE)
        faced, by_facing = _step(facing, *_ACCEPTOR_RANGE)
        total -= share[n] * share[o] * near * aimed * faced
        by_length, by_aim, by_facing = by_length * aimed * faced, by_aim * near * faced, by_facing * near * aimed
        radial = by_length - (by_aim * aim + by_facing * facing) / length
        by_span = blend(blend(donor, by_aim, acceptor, by_facing), 1 / length, along, radial)
        push(gradient, o, blend(by_span, 1.0, along, -by_facing * _PER_CARBONYL), -weight)
        push(gradient, carbonyl[o], along, -weight * by_facing * _PER_CARBONYL)
        push(gradient, n, blend(by_span, -1.0, along, by_aim * (_FROM_ALPHA + _FROM_CARBONYL)), -weight)
        push(gradient, n + 1, along, weight * by_aim * _FROM_ALPHA)
        push(gradient, carbonyl[n], along, weight * by_aim * _FROM_CARBONYL)
    return weight * total
