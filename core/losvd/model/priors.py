"""The priors of everything in the core's model but the LOSVD, in one table.

Each row is a set of linear coefficients with independent normal priors about zero. The sizes of
the templates' mismatch follow the scatter between independent libraries, which
`benchmarks/library_differences.py` measures. Terms, such as gas, bring priors of their own.
"""

from dataclasses import dataclass, replace
from math import inf

from losvd.prepare.atmosphere import INFRARED


@dataclass(frozen=True)
class Nuisance:
    """A set of nuisance coefficients, with independent normal priors about zero.

    Attributes:
        scale: the standard deviation; infinite for a flat prior.
        trust: the scale is re-estimated for each spectrum from the marginal likelihood, and the
            stated one has the weight of this many coefficients. If infinite, the scale is fixed.
        per_segment: whether each segment of a spectrum has coefficients of its own.
        systematic: whether its error is common to bins with similar stellar populations.
    """

    name: str
    scale: float | tuple[float, ...]
    trust: float = inf
    per_segment: bool = False
    systematic: bool = True


@dataclass(frozen=True)
class Priors:
    """The priors of all the nuisance coefficients.

    Attributes:
        continuum: the Legendre polynomials that set the spectrum's overall shape.
        calibration: the higher orders, as fractions of the median flux. If they were free too,
            they would absorb the broad lines of an AGN.
        ripples: finer cosines, as fractions of the continuum divided by their number of half waves.
        stars: the library's components, in units of their own prior.
        patterns: the abundance patterns, in units of their scatter among real stars.
        dilution: the fraction of the light that is featureless, which sets the depth of all lines.
        mismatch: the errors common to the whole spectrum. They are the velocity zero point in km/s,
            the fractional error of the resolution, the fraction of each line in wings of each of
            the `wing_widths` (km/s), and the asymmetry of the narrower wings.
        local_velocity: the error of the wavelength scale, in units of `velocity_errors`, which are
            pairs of angstroms and km/s. Libraries agree best where they have the most lines to
            calibrate on. Beyond 7400 A there is only one to compare with, so a large value is used.
        local_width, local_depth: the local fractional errors of the resolution and the line depth.
        stretch, depth_stretch: the correlation lengths of those local errors, in km/s.
        balmer: the depth of the Balmer lines' cores and of their wings, in units of
            `balmer_errors`, which are pairs of a width in km/s and a fraction of the depth.
        predicted_depth: the depth of the stellar lines outside their window, where gas is measured.
        predicted_stars: how those stars differ from the window's, in the library's own scatter.
        depth_step: the error of a pseudo-observation that the overall line depth equals its current
            estimate, as a fraction. In noisy data, the linearised coefficients could otherwise
            reproduce all the lines and leave the LOSVD unconstrained, as the exact model cannot.
        systematics: false to take the templates as exact, without `dilution` or any mismatch.
    """

    continuum: Nuisance = Nuisance("continuum", inf, per_segment=True, systematic=False)
    calibration: Nuisance = Nuisance(
        "calibration", 0.007, trust=1.0, per_segment=True, systematic=False
    )
    ripples: Nuisance = Nuisance("ripples", 0.02, trust=1.0, per_segment=True)
    stars: Nuisance = Nuisance("stars", 1.0, systematic=False)
    patterns: Nuisance = Nuisance("patterns", 1.0, trust=0.5)
    dilution: Nuisance = Nuisance("dilution", 0.03, trust=2.0)
    mismatch: Nuisance = Nuisance("mismatch", (1.3, 0.03, 0.06, 0.03, 0.01))
    local_velocity: Nuisance = Nuisance("mismatch of velocity", 1.0, per_segment=True)
    local_width: Nuisance = Nuisance("mismatch of width", 0.015, per_segment=True)
    local_depth: Nuisance = Nuisance("mismatch of depth", 0.04, trust=8.0, per_segment=True)
    balmer: Nuisance = Nuisance("mismatch of Balmer lines", 1.0, per_segment=True)
    predicted_depth: Nuisance = Nuisance("predicted depth", 0.2, per_segment=True, systematic=False)
    predicted_stars: Nuisance = Nuisance("predicted stars", 1.0, systematic=False)
    depth_step: float = 0.3

    wing_widths: tuple[float, ...] = (250.0, 900.0)
    balmer_errors: tuple[tuple[float, float], ...] = ((200.0, 0.08), (700.0, 0.14))
    velocity_errors: tuple[tuple[float, float], ...] = (
        (4450, 8.5), (4750, 1.5), (5500, 1.5), (5800, 3.0), (6800, 3.0), (7400, 7.0),
    )  # fmt: skip
    stretch: float = 30000.0
    depth_stretch: float = 1800.0
    systematics: bool = True

    def at(self, wavelength: float) -> "Priors":
        """Return the table for a fit around this many angstroms. Infrared libraries differ more."""
        if wavelength < INFRARED:
            return self
        return replace(
            self,
            dilution=replace(self.dilution, scale=0.15),
            mismatch=replace(self.mismatch, scale=(1.3, 0.06, 0.08, 0.06, 0.025)),
            local_width=replace(self.local_width, scale=0.02),
            local_depth=replace(self.local_depth, scale=0.08),
            # The depth of the CO bands is degenerate with a broad pedestal in the LOSVD.
            depth_step=0.12,
        )
