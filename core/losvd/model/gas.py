"""The gas of one bin, as linear terms.

At given kinematics the lines' fluxes are linear. So are small changes of velocity and width, which
carry their uncertainty into the LOSVD, and Gauss-Newton steps along them move the estimate.
"""

from collections.abc import Sequence

import numpy as np

from losvd.base.arrays import Bools, Floats
from losvd.data.emission import EmissionLine
from losvd.model.line_shapes import NARROWEST, LineShapes
from losvd.model.segment import Segment
from losvd.model.terms import Marginal, Term

# Fluxes are in angstroms times the first segment's median flux, and so are equivalent widths.
_ANY_FLUX = 1e5
_UNSEEN_FLUX = 0.15
# Templates differ by this much under any line, whatever the S/N.
FLUX_FLOOR = 0.03
_DETECTED = 4.0  # errors, for the best line
_DISTINCT = 15.0  # errors, for a line to have a profile of its own
_PROFILE_SCALE = 0.004
_DEPARTURE_SCALE = 0.02  # of the flux
_WIDE = 350.0  # km/s
BROADEST = 4000.0  # km/s; a broader or far displaced component is a fault of the continuum
_HERMITE_NORMS = np.sqrt([[1], [2], [6], [24]])  # of orders 1 to 4
_LEAST_BROADER = 2.0  # in observed variance
_LEAST_APART = 1.5  # of the broader one's observed sigma
_FAINTEST_PEAK = 0.12  # of the flux
_LEAST_COVERED = 0.3  # of a line's flux
# Gas this broad is too dense for forbidden lines. Left free, [N II] and [O III] 4363 would trade
# flux with the Balmer lines that they blend with.
_DENSE = 700.0  # km/s
_BLENDED_BALMER = (4340.46, 6562.80)


class Gas:
    """C Gaussian components of L lines: a narrow one, and perhaps one or two more.

    Attributes:
        velocity, variance: (C,) in km/s and its square, free of the instrument's width.
        fluxes, significance: (C, L).
        detected: if not, the kinematics are a guess and the fluxes have a prior near zero.
        departures: (P, n) by segment, if the Gaussians fit too poorly: changes to the profile that
            all the lines share, which keep their fluxes.
        shapes: the lines on each segment.
        sharpest: the spectrograph's least variance at any line.
    """

    def __init__(self, lines: Sequence[EmissionLine], segments: Sequence[Segment]) -> None:
        self.lines, self.segments, self.detected = lines, segments, False
        self.shapes = [LineShapes(lines, one.spectrum.rest, one.spectrum.fwhm) for one in segments]
        self.velocity: Floats = np.empty(0)
        self.variance: Floats = np.empty(0)
        self.fluxes: Floats = np.empty((0, len(lines)))
        self.significance: Floats = np.empty((0, len(lines)))
        self.departures: list[Floats] = []
        self._trials: Floats = np.empty((2, 0))
        self._profiles: list[Floats] = []  # (C, 5, P, L) for each segment
        self.sharpest = min(shapes.sharpest for shapes in self.shapes)
        at = np.array([line.wavelengths[0] for line in lines])
        apart = np.abs(at[:, None] - _BLENDED_BALMER).min(axis=1)
        self._beside_balmer = (apart > 3) & (apart < 30)
        gaps = [np.abs(one.spectrum.rest[:, None] - at).min(axis=0) for one in segments]
        self._instrumental = np.array(
            [self.shapes[nearest].instrumental[n] for n, nearest in enumerate(np.argmin(gaps, 0))]
        )

    def unit(self, number: int) -> float:
        """Return a unit of flux in the units of one segment."""
        return self.segments[0].spectrum.scale / self.segments[number].spectrum.scale

    def add_component(self, velocity: float, variance: float, fluxes: Floats) -> None:
        """Start a further component, with (L,) fluxes."""
        self.velocity = np.append(self.velocity, velocity)
        self.variance = np.append(self.variance, variance)
        self.fluxes = np.vstack([self.fluxes, fluxes])
        self.significance = np.vstack([self.significance, 0 * fluxes])
        self._redraw()

    def keep(self, components: Sequence[int]) -> None:
        """Keep only these components, in this order."""
        kept = np.array(components, int)
        self.velocity, self.variance = self.velocity[kept], self.variance[kept]
        self.fluxes, self.significance = self.fluxes[kept], self.significance[kept]
        self._redraw()

    def spectrum(self, number: int) -> Floats:
        """Return one segment's (P,) emission."""
        return np.einsum("cpl,cl->p", self._profiles[number][:, 0], self.fluxes)

    def envelope(self, number: int) -> Floats:
        """Return the (P,) emission with each line twice as wide, at the same height."""
        wider = self.variance + 3 * self.observed_variance()
        profiles = self.shapes[number].profiles(self.velocity, wider)[:, 0]
        return 2 * self.unit(number) * np.einsum("cpl,cl->p", profiles, self.fluxes.clip(0))

    def moved_light(self, trials: Floats, fluxes: Floats) -> list[Floats]:
        """Return (P, n) by segment: the change as light moves out of the first component.

        Args:
            trials: (2, n) the velocities and dispersions that it moves to.
            fluxes: (C, L); the lines keep the ratios of all but the wide components.
        """
        narrow = fluxes[~self._wide()].sum(axis=0).clip(0)
        return [
            self.unit(number) * shapes.blends(trials[0], trials[1] ** 2, narrow)
            - (self._profiles[number][0, 0] @ narrow)[:, None]
            for number, shapes in enumerate(self.shapes)
        ]

    def depart(self, trials: Floats) -> None:
        """Let the profile take on light at any of (2, n) velocities and dispersions."""
        self._trials, self.departures = trials, self.moved_light(trials, self.fluxes)

    def covered(self) -> Floats:
        """Return (C, L), true for the lines of which enough falls on pixels in use."""
        seen = sum(
            (one.used * np.gradient(one.spectrum.rest)) @ profiles[:, 0] / self.unit(number)
            for number, (one, profiles) in enumerate(
                zip(self.segments, self._profiles, strict=True)
            )
        )
        return np.asarray(seen > _LEAST_COVERED)

    def terms(self, number: int) -> list[Term]:
        """Return one segment's terms."""
        shapes, profiles = self.shapes[number], self._profiles[number]
        columns = np.hstack(list(profiles[:, 0]))
        if not self.detected:
            return [Term("gas", columns, _UNSEEN_FLUX, local=True)]
        by_velocity, by_variance = shapes.slopes(profiles, self.fluxes, self.variance)
        # These priors only keep each step within the reach of its linearisation.
        width = self.observed_variance()
        doublets = [bool(line.leeway) for line in self.lines]
        exchanges = self.unit(number) * shapes.exchanges(self.velocity[:1], self.variance[:1])[0]
        forbidden = np.outer(self._wide(_DENSE), self._beside_balmer)
        bright = self.significance[0] > _DISTINCT
        distinct = profiles[0, 1:, :, bright] * self.fluxes[0, bright, None, None] / _HERMITE_NORMS
        terms = [
            Term(name, shape, scale, local=True)
            for name, shape, scale in (
                ("gas", columns, np.where(forbidden, _UNSEEN_FLUX, _ANY_FLUX).ravel()),
                ("gas velocity", by_velocity.T, np.sqrt(width)),
                ("gas variance", by_variance.T, width),
                ("gas doublets", exchanges[:, doublets] * self.fluxes[0, doublets], 1.0),
                ("gas profiles", distinct.reshape(-1, len(columns)).T, _PROFILE_SCALE),
            )
        ]
        if self.departures:
            terms.append(Term("gas departures", self.departures[number], _DEPARTURE_SCALE))
        return terms

    def update(self, marginal: Marginal, losvd: Floats) -> None:
        """Move to the best fluxes and kinematics for a (V,) LOSVD."""
        moves = self.moving()
        fluxes = marginal.coefficients("gas", losvd).reshape(self.fluxes.shape)
        error = np.sqrt(np.diag(marginal.covariance("gas")) + FLUX_FLOOR**2).reshape(fluxes.shape)
        if self.departures:
            self.departures = self.moved_light(self._trials, fluxes)
        self.fluxes = np.where(moves[:, None], fluxes, self.fluxes)
        # A line whose core was rejected can take any flux to fit a pixel in its far wing.
        significance = self.covered() * fluxes / error
        self.significance = np.where(moves[:, None], significance, self.significance)
        if self.detected:
            width = self.observed_variance()
            moved = moves * marginal.coefficients("gas velocity", losvd)
            widened = moves * marginal.coefficients("gas variance", losvd)
            self.velocity = self.velocity + moved.clip(-np.sqrt(width), np.sqrt(width))
            self.variance = self.variance + widened.clip(-0.6 * width, 1.5 * width)
            self.variance = self.variance.clip(-NARROWEST * self.sharpest)
            self._redraw()

    def moving(self) -> Bools:
        """Return (C,), false for the components that are held, as departures could mimic them."""
        return self._wide() | (not self.departures)

    def is_spike(self, component: int) -> bool:
        """Say whether a component is seen in one line only, and is as narrow as any may be."""
        second = np.sort(np.append(self.significance[component], 0))[-2]
        return bool(self.variance[component] <= -NARROWEST * self.sharpest and second < 3)

    def is_real(self, component: int) -> bool:
        """Say whether a component stands out, and is no spike."""
        second, best = np.sort(np.append(self.significance[component], 0))[-2:]
        return bool(np.hypot(best, max(second - 1, 0)) > _DETECTED) and not self.is_spike(component)

    def distinct_order(self) -> list[int] | None:
        """Return the order of two or three components, if all are real and they differ enough.

        A core comes before its wings, and the brighter of two peaks before the fainter. A third
        must be the broadest.
        """
        if not all(map(self.is_real, range(len(self.velocity)))):
            return None
        variance, shares = self.observed_variance(), self.shares()
        if max(np.sqrt(variance.max()), 2 * np.ptp(self.velocity)) > BROADEST:
            return None
        if len(variance) == 3 or self.departures:
            is_broadest = variance[-1] > max(_LEAST_BROADER * variance[:-1].max(), _WIDE**2)
            return list(range(len(variance))) if is_broadest else None
        if np.ptp(self.velocity) < _LEAST_APART * np.sqrt(variance.max()):
            differ = variance.max() > _LEAST_BROADER * variance.min()
            return np.argsort(variance).tolist() if differ else None
        # Neither a cosmic ray beside one line, nor a piece of a wing, is a second peak.
        lines = np.sum(self.significance > _DETECTED, axis=1)
        is_peak = lines.min() > 1 and shares.min() > _FAINTEST_PEAK
        return np.argsort(-shares).tolist() if is_peak else None

    def shares(self) -> Floats:
        """Return each component's share of the flux, in the lines that are seen."""
        seen = self.significance.max(axis=0) >= min(3, self.significance.max())
        parts = (self.fluxes.clip(0) * self.covered())[:, seen].sum(axis=1) + 1e-30
        return parts / parts.sum()

    def instrumental(self) -> float:
        """Return the spectrograph's variance at the line that is best seen."""
        return float(self._instrumental[np.argmax(self.significance[0])])

    def observed_variance(self) -> Floats:
        """Return the (C,) variance of the components, with the instrument's."""
        return self.variance + self.instrumental()

    def _wide(self, sigma: float = _WIDE) -> Bools:
        """Return (C,), true for components after the first that are over `sigma` km/s wide."""
        return (self.variance > sigma**2) & (np.arange(len(self.variance)) > 0)

    def _redraw(self) -> None:
        self._profiles = [
            self.unit(number) * shapes.profiles(self.velocity, self.variance, orders=5)
            for number, shapes in enumerate(self.shapes)
        ]
        for number, segment in enumerate(self.segments):
            segment.envelope = self.envelope(number)
