"""Separates a disk's velocities from spurious ones, and estimates errors that are not stated.

The likelihood is a mixture. A real velocity scatters about a flexible model of the disk, while a
spurious one ("noise") may fall anywhere in the band that was searched. The prior odds are learnt
from the map, as a function of radius and of how isolated a patch is. The disk also has an outer
edge, beyond which patches agree with it only about as often as chance predicts. Everything beyond
that edge is rejected.
"""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.spatial import KDTree
from scipy.special import betaln, expit

from losvd import Bools, Floats, Ints
from losvd.stats import robust_deviation

from .bins import MIN_POINTS, nearest_neighbours
from .start import FirstDisk

_STREAMING = 0.1
"""Real disks depart from any smooth model by this share of their speed, however fine the data."""
_PATCH_FREEDOM, _SPIKE_FREEDOM = 4, 20
"""Student-t degrees of freedom of the residuals from the model, and from the neighbours."""
_USUAL_LOG_ODDS, _ODDS_DEVIATION = 4.5, 3.0
"""The prior mean of the log odds that a velocity is real, and the sigma of each coefficient."""
_REAL_FRACTION = 0.8
"""The fraction of the velocities that are real, in a ring inside the disk's edge."""
_EDGE_PENALTY = 0.05
"""The log prior of the edge falls with its log radius by this share of the evidence for the disk.
So a lone patch that agrees by chance does not carry the edge across a gap."""
_LEAST_NOISE_EVIDENCE = 0.25
"""The least log likelihood ratio of noise over disk, per velocity beyond the edge."""
_KNOTS = np.array([0, 0.04, 0.1, 0.18, 0.28, 0.4, 0.55, 0.75, 1.0])
"""The knots of the flexible model's profiles, in units of the radius of the disk's data."""
_TERMS = 1 + 4 * len(_KNOTS)
_STEPS_PER_SPEED, _BAND_STEPS = 20, 200
"""The histogram of the noise's velocities reaches this many steps from systemic."""
_ITERATIONS = 80
_MOST_CENTRES = 1000


def coherence(position: Floats, v: Floats) -> Floats:
    """Return (N,) from 0 to 1, how smoothly the velocities run around each of (N, 2) positions.

    It needs no model, and so tells a first fit where the disk is likely to lie.
    """
    centres = position[np.random.default_rng(0).permutation(len(v))[:_MOST_CENTRES]]
    tree, trust = KDTree(position), np.ones(len(centres))
    floor = 0.04 * robust_deviation(v - np.median(v)) + 1e-9
    # A patch of noise is smooth on a small scale, and a steep disk rough on a large one.
    for share in (0.01, 0.04):
        ranks = np.unique(np.linspace(1, max(share * len(v), 10), 24).astype(int))
        group = tree.query(centres, ranks)[1]
        offset = position[group] - position[group].mean(axis=1, keepdims=True)
        around = (v[group] - v[group].mean(axis=1, keepdims=True))[..., None]
        scatter = np.std(around - offset @ (np.linalg.pinv(offset) @ around), axis=(1, 2))
        trust /= 1 + (scatter / 3 / (np.percentile(scatter, 2) + floor)) ** 8
    nearest = KDTree(centres).query(position)[1]
    return (trust * trust[nearest[group]].mean(axis=1) ** 2)[nearest]


def is_disk(position: Floats, v: Floats, error: Floats, disk: FirstDisk, trust: Floats) -> Bools:
    """Say which velocities are probably real, starting from (N,) probabilities in `trust`."""
    distance = np.hypot(*(position - np.median(position, axis=0)).T)
    # A blank written as a position, such as -9999, lies nowhere on the map.
    kept = distance <= 5 * np.percentile(distance, 90)
    field = _Field(position[kept], v[kept] - disk.v_sys, error[kept], disk)
    in_disk, residual = field.patches(disk.residual[kept], trust[kept])
    if in_disk.sum() > 2:
        in_disk[in_disk] = field.without_spikes(in_disk, residual[in_disk])
    kept[kept] = in_disk
    return kept


@dataclass(frozen=True)
class _Field:
    """N velocities about systemic, at (N, 2) positions."""

    position: Floats
    v: Floats
    error: Floats
    disk: FirstDisk

    def patches(self, departure: Floats, trust: Floats) -> tuple[Bools, Floats]:
        """Fit the mixture to (N,) departures from the first disk, by expectation-maximisation.

        Returns which points are the disk's, and all residuals from the flexible model.
        """
        major, minor = self.disk.geometry.deproject(*self.position.T)
        radius, azimuth = np.hypot(major, minor), np.arctan2(minor, major)
        rank = int(np.clip(len(radius) // 100, 6, 100))
        apart = np.log(KDTree(self.position).query(self.position, [rank])[0][:, 0] + 1e-9)
        outwards, speed = np.argsort(radius), self.disk.speed
        chance = trust * (radius <= _edge(radius, outwards, 2 * trust - 1)) + 1e-12
        apart -= _percentile(apart, 50, chance)
        # The first residuals are taken as large, so that a counter-rotating core is learnt.
        residual, spread, odds, reach = departure, 2 * speed, _prior_odds(3), 0.0
        within = chance > 1e-9
        for _ in range(_ITERATIONS):
            if not 0.9 < reach / (latest := _percentile(radius, 90, chance)) < 1.1:
                reach, terms = latest, _flexible_terms(radius / latest, azimuth)
            predictors = np.column_stack([np.ones_like(radius), radius / reach - 0.5, apart])
            weight = chance / (spread**2 + self.error**2 + residual**2 / _PATCH_FREEDOM)
            normal = terms.T * weight @ terms + np.eye(terms.shape[1]) / speed**2
            residual = departure - terms @ np.linalg.solve(normal, terms.T @ (weight * departure))
            # The model follows a few points too closely, and the first disk's residuals do not.
            misfits = (_percentile(np.abs(one), 68, chance) for one in (residual, 0.7 * departure))
            typical = max(*misfits, _STREAMING * speed)
            settled, spread = spread / 2 <= typical, max(typical, spread / 2)
            # The model is least sure where it has had to bend most, as at the rim of a core.
            scale = np.sqrt(spread**2 + self.error**2 + (0.25 * (departure - residual)) ** 2)
            evidence = _log_student(residual, _PATCH_FREEDOM, scale)
            evidence -= self._log_noise_density(1 - chance, spread)
            if settled:
                gain = np.logaddexp(np.log(_REAL_FRACTION) + evidence, np.log(1 - _REAL_FRACTION))
                within = radius <= _edge(radius, outwards, gain)
            before, chance = chance, within * expit(predictors @ odds + evidence) + 1e-12
            odds = _revised_odds(odds, predictors[within], chance[within])
            if settled and np.abs(chance - before).max() < 0.003:
                break
        return chance > 0.5, residual

    def without_spikes(self, chosen: Bools, residual: Floats) -> Bools:
        """Reject isolated spikes among the chosen points, by comparing each with its neighbours."""
        departure, neighbour = _local_departures(self.position[chosen], residual, 12)
        # The flexible model has absorbed some of the scatter, and nearly all of a few points'.
        freedom = max(1 - _TERMS / len(residual), 0.05)
        typical = max(float(robust_deviation(departure)) / np.sqrt(freedom), self.disk.speed / 100)
        local = robust_deviation(departure[neighbour], axis=1)
        spread = np.maximum(np.hypot(self.error[chosen], typical), local)
        evidence = _log_student(departure, _SPIKE_FREEDOM, spread)
        evidence -= self._log_noise_density(1.0 - chosen, typical)[chosen]
        odds = _prior_odds(1)
        for _ in range(10):
            odds = _revised_odds(odds, np.ones((len(evidence), 1)), expit(odds + evidence))
        return odds + evidence > 0

    def _log_noise_density(self, share: Floats, spread: float) -> Floats:
        """Return the (N,) log density of spurious velocities, given each one's probability.

        The band that was searched is unknown, and so is learnt. A broad distribution, with tails
        for blanks such as -9999, stands in while there is little noise to learn from. Noise
        is much broader than the disk's own `spread`, or it could stand in for a slow disk.
        """
        speed, learnt = self.disk.speed, share.sum()
        step = (self.v / speed * _STEPS_PER_SPEED).round().astype(int) + _BAND_STEPS
        inside = (step >= 0) & (step <= 2 * _BAND_STEPS)
        counts = np.bincount(step[inside], share[inside], 2 * _BAND_STEPS + 1)
        width = max(0.25, 2.5 * spread / speed) * _STEPS_PER_SPEED
        smooth = gaussian_filter1d(counts, width) * _STEPS_PER_SPEED / speed
        assumed = 10 + 0.02 * len(share)
        broad = np.maximum(1.5 * speed, 5 * np.hypot(spread, self.error))
        density = assumed * np.exp(_log_student(self.v, 1, broad))
        density[inside] += smooth[step[inside]]
        return np.log(density / (assumed + learnt))


def _log_student(values: Floats, freedom: float, scale: Floats) -> Floats:
    """Return Student's log density; importing `scipy.stats` would take longer than the mixture."""
    log_peak = -betaln(0.5, freedom / 2) - np.log(scale * np.sqrt(freedom))
    return log_peak - (freedom + 1) / 2 * np.log1p((values / scale) ** 2 / freedom)


def _edge(radius: Floats, outwards: Ints, gain: Floats) -> float:
    """Return the disk's most probable radius, from (N,) log likelihood ratios of disk over noise.

    An edge is accepted only if the points beyond it, taken together, clearly favour noise. The two
    cannot be told apart where the rotation is as weak as the scatter.
    """
    inside = np.cumsum(gain[outwards])
    log_posterior = inside - _EDGE_PENALTY * max(inside.max(), 0) * np.log(radius[outwards] + 1e-9)
    beyond = np.arange(len(gain))[::-1]
    possible = (inside - inside[-1] >= _LEAST_NOISE_EVIDENCE * beyond) & (
        beyond <= max(len(gain) - MIN_POINTS, 0)
    )
    return float(radius[outwards][np.argmax(np.where(possible, log_posterior, -np.inf))])


def _percentile(values: Floats, percent: float, weights: Floats) -> float:
    return float(np.percentile(values, percent, weights=weights, method="inverted_cdf"))


def _flexible_terms(radius: Floats, azimuth: Floats) -> Floats:
    """Return (N, T) a constant, and fields with the point symmetry of cores, bars and warps.

    Each is level beyond a radius of 1, so that it cannot bend to meet noise there.
    """
    hat_functions = np.column_stack([np.interp(radius, _KNOTS, row) for row in np.eye(len(_KNOTS))])
    waves = (
        np.cos(azimuth),
        0.2 * np.sin(azimuth),
        0.1 * np.cos(3 * azimuth),
        0.1 * np.sin(3 * azimuth),
    )
    return np.column_stack(
        [np.ones_like(radius), *(hat_functions * wave[:, None] for wave in waves)]
    )


def _prior_odds(count: int) -> Floats:
    return _USUAL_LOG_ODDS * np.eye(count)[0]


def _revised_odds(odds: Floats, predictors: Floats, chance: Floats) -> Floats:
    """Take a Newton step in the (T,) logistic regression of (N,) chances on (N, T) predictors."""
    expected = expit(predictors @ odds)
    slope = (
        predictors.T @ (chance - expected) - (odds - _prior_odds(len(odds))) / _ODDS_DEVIATION**2
    )
    precision = predictors.T * (expected * (1 - expected)) @ predictors
    step = np.linalg.solve(precision + np.eye(len(odds)) / _ODDS_DEVIATION**2, slope)
    return odds + step / max(np.abs(step).max(), 1)


def _local_departures(position: Floats, residual: Floats, count: int) -> tuple[Floats, Ints]:
    """Return (N,) residuals minus the median of their neighbours', and those (N, count) others."""
    _, neighbour = nearest_neighbours(position, count)
    return residual - np.median(residual[neighbour], axis=1), neighbour


def local_noise(position: Floats, residual: Floats) -> tuple[float, Floats]:
    """Return the usual noise of a map without errors, and (N,) any clear excess over it.

    With one level alone, a map's noisy outskirts would count as much as its bright parts.
    """
    departure, neighbour = _local_departures(position, residual, 20)
    local = np.mean(departure[neighbour] ** 2, axis=1)
    usual = np.median(local)
    return float(np.sqrt(usual)), np.sqrt(np.maximum(local - 2 * usual, 0))
