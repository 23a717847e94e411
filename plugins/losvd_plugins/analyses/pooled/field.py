"""The prior on how each parameter varies over the sky.

A parameter is a constant plus modes. A mode is a ring around the photometric ellipse, Gaussian in
asinh(radius), times a harmonic of the angle. Rings come in several widths, and no mode varies
faster around its ring than across it, so the noise makes no spokes.

Each mode's weight is normal, with an amplitude of its own. The logarithms of the amplitudes are in
turn normal, and correlated between modes of like width, symmetry and radius. So the data decide
how smooth and how symmetric the galaxy is, and where.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy import linalg

from losvd import Floats

_WIDEST_RING = 1.4  # the spacing of the first level's rings, in asinh(radius); each level halves it
_FALL = 0.3  # of the expected amplitude, from one level to the next
# Expected amplitudes of the (cosine, sine) of the first harmonics, against the dominant one's.
_LEADING = {False: {0: (1, 0), 2: (0.35, 0.12)}, True: {1: (1, 0.15), 3: (0.15, 0.07)}}
_OTHER_HARMONIC, _WRONG_PARITY = 0.06, 0.03
# Standard deviations of the log amplitudes: common to a parameter's modes, to those of one level,
# of one symmetry, of one symmetry and level near one radius, and of any kind near one radius.
_COMMON, _BY_LEVEL, _BY_SYMMETRY, _BY_ZONE, _BY_RADIUS = 0.6, 0.5, 0.8, 0.6, 0.6
_PRESENCE = 1.2  # common to all the modes of a parameter that `adapts`, its constant included
_ZONE = 0.8  # in asinh(radius)


class FieldPrior(NamedTuple):
    """One parameter's prior.

    Attributes:
        mean, spread: of the constant, which is the light-weighted mean over the field.
        variation: the expected amplitude of the widest rings; the data revise it.
        harmonics: the highest harmonic at each level of ring width, from the widest.
        is_odd: whether the parameter is expected to change sign across the centre.
        has_axis: whether it is expected to be symmetric about the major axis.
        mixed: the expected change where the galaxy and a companion are equally bright.
        trend: the expected steady change from the centre to the mean radius, which unlike the
            rings extends to where the data are weak.
        adapts: whether the data revise the `spread` too, as suits a rarely needed parameter.
    """

    mean: float
    spread: float
    variation: float = 0.0
    harmonics: tuple[int, ...] = ()
    is_odd: bool = False
    has_axis: bool = True
    mixed: float = 0.0
    trend: float = 0.0
    adapts: bool = False


class Modes(NamedTuple):
    """One parameter's m modes at S nodes. In a `Field`, the first is the constant.

    Attributes:
        values: (S, m).
        amplitude: (m,) as expected before the data.
        covariance: (m, m) of the logarithms of the amplitudes.
    """

    values: Floats
    amplitude: Floats
    covariance: Floats


@dataclass(frozen=True)
class Field:
    """D parameters at S nodes, as sums of M modes in all.

    Attributes:
        mean: (D,).
    """

    mean: Floats
    modes: list[Modes]

    @classmethod
    def of(cls, places: Floats, shares: Floats, light: Floats, priors: list[FieldPrior]) -> "Field":
        """Lay out the modes around a galaxy and its companions, n sources in all.

        Args:
            places: (n, S) complex, in units of the smallest scale of change. In each row, a
                source's centre is zero, its axis is real and its isophotes are circles.
            shares: (n, S) of each source in the light.
            light: (S,) the weight of each node in the constants.
        """
        return cls(
            np.array([prior.mean for prior in priors]),
            [_modes(places, shares, light, prior) for prior in priors],
        )

    @cached_property
    def blocks(self) -> list[slice]:
        """The place of each parameter's modes among all."""
        ends = np.cumsum([0, *(len(modes.amplitude) for modes in self.modes)]).tolist()
        return [slice(*pair) for pair in pairwise(ends)]

    @property
    def size(self) -> int:
        """The number of modes."""
        return self.blocks[-1].stop

    def evaluate(self, weights: Floats) -> Floats:
        """Return the (..., S, D) parameters, for (..., M or more) weights."""
        sums = [
            weights[..., block] @ modes.values.T
            for modes, block in zip(self.modes, self.blocks, strict=True)
        ]
        return self.mean + np.stack(sums, axis=-1)

    def nearest(self, mixing: Floats, values: Floats, error: Floats) -> Floats:
        """Return the (M,) weights of the likeliest field, given (B, D) values with errors.

        The values are averages over the nodes, by the (B, S) `mixing`.
        """
        weights = []
        for modes, wanted, scale in zip(self.modes, (values - self.mean).T, error.T, strict=True):
            design = mixing @ modes.values * modes.amplitude / scale[:, None]
            normal = design.T @ design + np.eye(len(modes.amplitude))
            weights.append(modes.amplitude * np.linalg.solve(normal, (wanted / scale) @ design))
        return np.concatenate(weights)


def _modes(places: Floats, shares: Floats, light: Floats, prior: FieldPrior) -> Modes:
    parts = [_rings(places[0], prior)]
    if prior.trend and len(light) > 1:
        rise, turn = np.abs(places[0]) / np.abs(places[0]).mean(), np.exp(2j * np.angle(places[0]))
        # Its contours may be flatter or rounder than the isophotes.
        trends = rise[:, None] * np.column_stack([np.ones(len(rise)), turn.real, turn.imag])
        parts.append(
            Modes(trends, prior.trend * np.array([1, 0.4, 0.4]), np.full((3, 3), _COMMON**2))
        )
    # A companion's stars and motion are its own, and show as far as its light does.
    harmonics = tuple(min(one, 2) for one in prior.harmonics[:2])
    small = prior._replace(harmonics=harmonics, has_axis=False)
    for place, share in zip(places[1:], shares[1:], strict=True):
        rings = _rings(place, small)
        offset = Modes(share[:, None], np.array([prior.spread]), np.array([[_COMMON**2]]))
        parts += [offset, rings._replace(values=rings.values * share[:, None])]
        if prior.mixed:
            parts.append(
                Modes(
                    (4 * share * (1 - share))[:, None], np.array([prior.mixed]), offset.covariance
                )
            )
    shapes = np.hstack([part.values for part in parts])
    # Along a slit, the modes that vary only across it are zero.
    seen = np.ptp(shapes, axis=0) > 0.02
    shapes = shapes[:, seen] - np.average(shapes[:, seen], axis=0, weights=light)
    covariance = linalg.block_diag(*(part.covariance for part in parts))
    covariance = np.pad(covariance[np.ix_(seen, seen)], (1, 0))
    return Modes(
        np.column_stack([np.ones(len(light)), shapes]),
        np.append(prior.spread, np.concatenate([part.amplitude for part in parts])[seen]),
        covariance + prior.adapts * _PRESENCE**2,
    )


def _rings(place: Floats, prior: FieldPrior) -> Modes:
    radius, angle = np.arcsinh(np.abs(place)), np.angle(place)
    values, rows = [], []
    for level, highest in enumerate(prior.harmonics if len(place) > 1 else ()):
        width = _WIDEST_RING / 2**level
        for ring in np.arange(0, radius.max() + width / 2, width):
            profile = np.exp(-0.5 * ((radius - ring) / (0.7 * width)) ** 2)
            for order in range(min(highest, int(2 + 2 * ring / width)) + 1):
                # A smooth function's harmonics vanish at the centre as powers of the radius.
                taper = np.tanh(np.abs(place) / np.sqrt(max(order, 1))) ** order
                for is_sine, wave in enumerate([np.cos, np.sin][: 1 + (order > 0)]):
                    expected, symmetry = _expected(prior, order, is_sine)
                    values.append(profile * taper * wave(order * angle))
                    rows.append((prior.variation * _FALL**level * expected, level, symmetry, ring))
    amplitude, level, symmetry, ring = np.reshape(rows, (-1, 4)).T
    same_level, alike = (np.equal.outer(one, one) for one in (level, symmetry))
    near = np.exp(-0.5 * (np.subtract.outer(ring, ring) / _ZONE) ** 2)
    covariance = _COMMON**2 + _BY_LEVEL**2 * same_level + _BY_SYMMETRY**2 * alike
    covariance = covariance + near * (_BY_ZONE**2 * alike * same_level + _BY_RADIUS**2)
    return Modes(np.reshape(values, (-1, len(place))).T, amplitude, covariance)


def _expected(prior: FieldPrior, order: int, is_sine: int) -> tuple[float, int]:
    """Return a harmonic's expected amplitude, and the label of its symmetry class."""
    if order in (leading := _LEADING[prior.is_odd]):
        phase = is_sine * prior.has_axis
        return leading[order][phase], 2 * order + phase
    return (_OTHER_HARMONIC, -1) if order % 2 == prior.is_odd else (_WRONG_PARITY, -2)
