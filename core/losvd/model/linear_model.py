"""The model of one bin, as equations that are linear about an estimate.

    flux = continuum x [(1 - dilution) (stars * LOSVD) + dilution] + mismatch + terms + noise

The spectrum is bilinear in the stars and the LOSVD. The data fix both well enough that

    stars(w) * B  =  stars(w0) * B  +  sum_k (w_k - w0_k) (component_k * B0),

in which the second part is linear like the continuum, and integrates out with it.
"""

from collections.abc import Sequence

import numpy as np

from losvd.base.arrays import Floats
from losvd.data.library import Basis
from losvd.data.term_model import Pixels
from losvd.model.estimate import Estimate
from losvd.model.marginal import Block, Equations
from losvd.model.mismatch import Mismatch, balmer_blocks
from losvd.model.priors import Priors
from losvd.model.segment import Segment


class LinearModel:
    """The data and the priors of one bin; what is being fitted is in an `Estimate`.

    Attributes:
        segments: in order of wavelength.
        stellar: the numbers of the segments that constrain the stars.
        robust: whether to allow for outliers in the noise.
        pixels: all of the segments' pixels end to end, as terms see them.
        spans: each segment's slice of those pixels.
        units: the terms' unit of flux in the units of each segment.
    """

    def __init__(
        self,
        segments: Sequence[Segment],
        basis: Basis,
        priors: Priors,
        robust: bool,
        number: int = 0,
        redshift: float = 0.0,
    ) -> None:
        self.segments, self.basis, self.priors, self.robust = segments, basis, priors, robust
        self.stellar = [n for n, segment in enumerate(segments) if not segment.for_gas]
        spectra = [segment.spectrum for segment in segments]
        self._mismatch = {
            n: Mismatch(priors, spectra[n]) for n in self.stellar if priors.systematics
        }
        ends = np.cumsum([0, *(len(one.rest) for one in spectra)]).tolist()
        self.spans = list(map(slice, ends[:-1], ends[1:]))
        unit = spectra[self.stellar[0]].scale
        self.units = [unit / one.scale for one in spectra]
        self.pixels = Pixels(
            number,
            redshift,
            np.concatenate([np.arange(one.pixels.start, one.pixels.stop) for one in segments]),
            np.concatenate([one.rest for one in spectra]),
            np.concatenate([one.fwhm for one in spectra]),
            np.concatenate([one.usable for one in spectra]),
            unit,
        )

    @property
    def resolution(self) -> float:
        """The smallest dispersion of an unresolved stellar line in the model, in km/s."""
        return min(self.segments[number].resolution for number in self.stellar)

    @property
    def template_excess(self) -> float:
        """The dispersion by which the templates are broader than the data, in km/s."""
        excess = np.concatenate([self.segments[number].excess_width for number in self.stellar])
        return float(np.sqrt(np.mean(excess**2)))

    def joined(self, fluxes: Sequence[Floats]) -> Floats:
        """Return each segment's (P,) fluxes end to end, in the terms' unit."""
        return np.concatenate([one / unit for one, unit in zip(fluxes, self.units, strict=True)])

    def split(self, flux: Floats) -> list[Floats]:
        """Undo `joined`."""
        return [flux[span] * unit for span, unit in zip(self.spans, self.units, strict=True)]

    def dilutions(self, estimate: Estimate) -> list[Floats]:
        """Return each segment's (P,) fraction of featureless light, including that of the terms."""
        share = np.full(len(self.pixels.rest), estimate.dilution)
        for term in estimate.terms:
            if term.dilutes and term.parameters.size:
                share += term.light()[0]
        # Some starlight must be left, or the LOSVD would drop out of the equations.
        return [share[span].clip(-1, 0.97) for span in self.spans]

    def level(self, estimate: Estimate, number: int) -> Floats:
        """Return a segment's (P,) continuum."""
        return self.segments[number].polynomials @ estimate.continua[number]

    def multiplier(self, estimate: Estimate, number: int) -> Floats:
        """Return the (P,) continuum that multiplies a segment's stars."""
        level = self.level(estimate, number)
        return level if self.segments[number].continuum.multiplicative else np.ones(len(level))

    def equations(self, estimate: Estimate, velocity: Floats, losvd: Floats) -> list[Equations]:
        """Return each segment's equations without the terms' light, about this (V,) LOSVD."""
        return [
            self._equations(estimate, number, dilution, velocity, losvd)
            for number, dilution in enumerate(self.dilutions(estimate))
        ]

    def _equations(
        self, estimate: Estimate, number: int, dilution: Floats, velocity: Floats, losvd: Floats
    ) -> Equations:
        segment, priors = self.segments[number], self.priors
        shifted = segment.templates.shifted(estimate.mix, velocity)
        shifted *= 1 - dilution[:, None]
        shifted += dilution[:, None]
        multiplier, stars = self.multiplier(estimate, number), shifted @ losvd
        multiplied, level = segment.continuum.multiplicative, self.level(estimate, number)
        free, higher = segment.polynomial_parts
        blocks = [
            Block(priors.continuum, free, stars if multiplied else multiplier),
            Block(priors.ripples, segment.ripples, multiplier * stars if multiplied else level),
        ]
        if higher.size:
            blocks.append(
                Block(priors.calibration, higher, stars, estimate.continua[number][free.shape[1] :])
            )
        if priors.systematics:
            blocks += balmer_blocks(
                priors, segment.spectrum, float(losvd @ velocity), multiplier * (1 - stars)
            )
        if segment.for_gas:
            # Outside their windows the stars are only predicted, and do not constrain the LOSVD.
            blocks.append(Block(priors.predicted_depth, stars[:, None] - 1, multiplier))
            convolved = segment.templates.convolved(losvd, velocity)
            components = convolved[:, 1 : 1 + len(estimate.coefficients)].copy()
            blocks.append(Block(priors.predicted_stars, components, multiplier))
            shifted[:] = stars[:, None]
        else:
            if priors.systematics:
                step = velocity[1] - velocity[0]
                blocks += self._mismatch[number].blocks(shifted, losvd, step, multiplier)
            blocks += self.star_blocks(estimate, number, dilution, velocity, losvd)
        shifted *= multiplier[:, None]
        return Equations(shifted, segment.spectrum.flux, blocks, estimate.noises[number].taps)

    def star_blocks(
        self, estimate: Estimate, number: int, dilution: Floats, velocity: Floats, losvd: Floats
    ) -> list[Block]:
        """Return the columns of a segment that depend on the (V,) LOSVD."""
        count, priors = len(estimate.coefficients), self.priors
        convolved = self.segments[number].templates.convolved(losvd, velocity)
        multiplier = self.multiplier(estimate, number)
        factor, root = (1 - dilution) * multiplier, estimate.prior_root
        scores = np.linalg.solve(root, estimate.coefficients - estimate.prior_mean)
        blocks = [
            Block(
                priors.stars,
                convolved[:, 1 : 1 + count] @ root.astype(convolved.dtype),
                factor,
                scores,
            ),
            Block(priors.patterns, convolved[:, 1 + count :].copy(), factor, estimate.patterns),
        ]
        if priors.systematics:
            lines = 1 - convolved @ estimate.mix[:, None].astype(convolved.dtype)
            blocks.append(Block(priors.dilution, lines, multiplier, np.array([estimate.dilution])))
        return blocks

    def depth_datum(
        self, estimate: Estimate, equations: Sequence[Equations], losvd: Floats
    ) -> Equations:
        """Return the pseudo-observation on the lines' depth; see `Priors.depth_step`."""
        overlap, power = np.zeros(len(estimate.coefficients)), 1e-30
        for number in self.stellar:
            noise, model = estimate.noises[number], equations[number].stars @ losvd
            stars = next(b for b in equations[number].blocks if b.nuisance == self.priors.stars)
            lines = model - self.segments[number].smooth(model, noise.weight)
            weighted = lines * noise.weight / noise.sigma**2
            overlap += (weighted * stars.factor) @ stars.shapes
            power += float(weighted @ lines)
        depth = Block(stars.nuisance, overlap[None] / power, np.ones(1), stars.included)
        taps = np.full((1, 1), 1 / self.priors.depth_step)
        return Equations(np.zeros((1, len(losvd))), np.zeros(1), [depth], taps)
