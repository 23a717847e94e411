"""The D numbers that describe two components at one node, and their priors over the field.

Each component has the same block of parameters, and the logit of the second one's share is last.
"""

import numpy as np

from losvd import Floats

from ..pooled.field import FieldPrior

V, LOG_SIGMA, H3, H4, AGE, METALLICITY, LOG_DEPTH = range(7)
SHAPE, POPULATION, DEPARTURES = slice(0, 4), slice(4, 6), slice(7, None)
SHARE = -1
# The fractional scatter in the depth of a population's lines, at fixed line ratios.
_DEPTH_ERROR = 0.05


def field_priors(
    systemic: float, width: float, population: list[FieldPrior], departures: int, count: int = 2
) -> list[FieldPrior]:
    """Return the D priors of one or two components, where LOSVDs have about this mean and width."""
    stars = [*population, FieldPrior(0, _DEPTH_ERROR), *[FieldPrior(0, 1)] * departures]
    velocity = FieldPrior(systemic, width, width, (3, 3, 1), is_odd=True, has_axis=count == 1)
    if count == 1:
        # A lone component may be as skewed and as heavy in its wings as any one peak is.
        shape = [FieldPrior(0, 0.05, 0.08, (3, 1), is_odd=True), FieldPrior(0, 0.06, 0.04, (2, 2))]
        return [velocity, FieldPrior(float(np.log(width)), 0.6, 0.25, (2, 4, 2)), *shape, *stars]
    component = [
        velocity,
        FieldPrior(float(np.log(0.75 * width)), 0.6, 0.2, (2, 2), has_axis=False),
        FieldPrior(0, 0.015, 0.03, (1,), is_odd=True, has_axis=False),
        FieldPrior(0, 0.03, 0.01, (0,)),
        *stars,
    ]
    # The logit of the share is linear in the radius, for two exponential disks.
    share = FieldPrior(0, 1.5, 0.6, (2, 2, 0), has_axis=False, trend=2.0)
    return [*component, *component, share]


def by_component(values: Floats) -> Floats:
    """Return a (..., 2, n) view of (..., D) values, without the share."""
    return values[..., :SHARE].reshape(*values.shape[:-1], 2, -1)


def shares(parameters: Floats) -> Floats:
    """Return the (..., 2) shares of the light."""
    second = 0.5 + 0.5 * np.tanh(parameters[..., SHARE] / 2)
    return np.stack([1 - second, second], axis=-1)


def swapped(parameters: Floats) -> Floats:
    """Return (..., D) parameters with the two components exchanged."""
    first, second = np.split(parameters[..., :SHARE], 2, axis=-1)
    return np.concatenate([second, first, -parameters[..., SHARE:]], axis=-1)
