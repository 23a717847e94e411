"""One or two stellar components at each node, each with a population and a Gauss-Hermite LOSVD.

With L_0 the mean template's lines, L_1 ... L_K the library's components, and each at V velocities,

    stars = 1 + sum_kv X_kv L_kv,     X_kv = sum_c share_c depth_c coefficient_ck LOSVD_cv.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from losvd import Floats

from ..pooled.fourier import frequencies, on_grid
from . import parameters as at
from .parameters import by_component, shares
from .populations import Surface


@dataclass(frozen=True)
class Components:
    """`count` stellar components at each of S nodes; see `likelihood.Stars`.

    Attributes:
        velocity: (V,) km/s.
        excess: (S,) the templates' variance beyond the data's resolution, in (km/s)^2.
    """

    velocity: Floats
    excess: Floats
    surface: Surface
    count: int = 2

    def coefficients(self, parameters: Floats) -> Floats:
        return self.parts(parameters).sum(axis=0)

    def parts(self, parameters: Floats) -> Floats:
        """Return (count, S, 1 + K, V): each component's part of X."""
        return np.array(
            [
                share[:, None, None] * self._stars(own)[:, :1].mT * self._losvds(own, False)
                for own, share in self._split(parameters)
            ]
        )

    def slopes(self, parameters: Floats) -> Iterator[Floats]:
        parts = []
        for own, share in self._split(parameters):
            stars = (self._stars(own) * share[:, None, None]).astype(np.float32)[..., None]
            losvds = self._losvds(own, True).astype(np.float32)[:, :, None]
            yield from (stars[:, 0] * change for change in losvds.swapaxes(0, 1)[1:])
            yield from (change * losvds[:, 0] for change in stars.swapaxes(0, 1)[1:])
            parts.append(stars[:, 0] * losvds[:, 0])
        if self.count == 2:
            first, second = shares(parameters).T.astype(np.float32)[..., None, None]
            yield first * parts[1] - second * parts[0]

    def _split(self, parameters: Floats) -> list[tuple[Floats, Floats]]:
        """Return each component's (S, n) parameters and (S,) share of the light."""
        if self.count == 1:
            return [(parameters, np.ones(len(parameters)))]
        return list(zip(by_component(parameters).swapaxes(0, 1), shares(parameters).T, strict=True))

    def _stars(self, own: Floats) -> Floats:
        """Return (S, 1 + n, 1 + K): the weights of the L_k, then their n derivatives."""
        departures = self.surface.departures
        on_surface, slopes = self.surface(own[:, at.POPULATION])
        stars = np.zeros((len(own), 4 + len(departures), 1 + departures.shape[1]))
        stars[:, 0, 0], stars[:, 0, 1:] = 1, on_surface + own[:, at.DEPARTURES] @ departures
        stars[:, 1:3, 1:] = slopes
        stars[:, 3] = stars[:, 0]  # the derivative with respect to the log of the line depth
        stars[:, 4:, 1:] = departures
        return stars * np.exp(own[:, at.LOG_DEPTH, None, None])

    def _losvds(self, own: Floats, slopes: bool) -> Floats:
        """Return (S, 1 or 5, V) Gauss-Hermite LOSVDs, and their derivatives if asked."""
        _, log_sigma, h3, h4 = own[:, at.SHAPE].T[..., None]
        frequency = frequencies(self.velocity)
        w = frequency * np.exp(np.clip(log_sigma, 0, 8))
        w2 = w * w
        third, fourth = 1j * (w * (2 * w2 - 3) / 3**0.5), ((4 * w2 - 12) * w2 + 3) / 24**0.5
        total = 1 + h4 * 3 / 24**0.5
        gaussian = np.exp(-np.minimum(w2, 60) / 2) / total
        transforms = [whole := gaussian * (1 + h3 * third + h4 * fourth)]
        if slopes:
            stretched = 1j * (h3 * w * (6 * w2 - 3) / 3**0.5) + h4 * w2 * (16 * w2 - 24) / 24**0.5
            transforms += [
                -1j * frequency * whole,
                gaussian * stretched - w2 * whole,
                gaussian * third,
                gaussian * fourth - whole * 3 / 24**0.5 / total,
            ]
        return on_grid(np.stack(transforms, axis=1), self.velocity, own[:, at.V], self.excess)
