"""One galaxy's bins, made ready for a pooled fit and calibrated again as the fit improves."""

from copy import copy

import numpy as np
from scipy import sparse

from losvd import PSF, BinnedSpectra, Floats, SharedModel

from .field import Field, FieldPrior
from .first_look import first_look
from .likelihood import Dictionary, Likelihood, Stars
from .noise import SpatialNoise
from .observations import Observations
from .scene import Sampling, Scene, membership, shares_of
from .solver import PooledFit

_MASK_FOLLOWS = 250.0  # km/s; beyond it, the default mask moves with the stars
_CLEAR_ROTATION = 10.0  # sigma, from which the rotation's axis replaces the light's


class Galaxy:
    """B bins, and the S nodes that they see.

    Attributes:
        look: each bin's rough kinematics.
        mixing: (B, S) each node's share of each bin's light.
        excess: (S,) the variance by which the templates are broader than the data at each node.
    """

    def __init__(self, model: SharedModel, data: BinnedSpectra, sampling: Sampling) -> None:
        """The `data` bring their PSF and the correlation of their noise, if those are known."""
        model, flux, error = model.for_bins(data), data.flux, data.error
        self._members = membership(sampling.bins)
        self.look, lines = first_look(model, Observations(model, flux, error))
        if abs(self.look.systemic) > _MASK_FOLLOWS:
            model = model.for_bins(data, self.look.systemic)
            self.look, lines = first_look(model, Observations(model, flux, error, self.look.span))
        self.model, self.observations = model, Observations(model, flux, error, self.look.span)
        self.sampling, self._excess = sampling, model.excess(data.fwhm)
        self._set_scene(data.psf)
        self.velocity = self.look.grid(model.resolution, model.reach)
        errors = model.systematics(self.velocity, self.look.coefficients)
        self._dictionary = Dictionary(model.stars(self.velocity), *errors)
        self._noise = SpatialNoise(sampling, data.noise_correlation)
        self.observations.refine(lines)
        self._data = self.observations.correlated(lines, self._noise, 0)

    def in_seeing(self, psf: PSF) -> "Galaxy":
        """Return the galaxy as it would be modelled with this PSF; its spectra stay the same."""
        other = copy(self)
        other._set_scene(psf)
        return other

    def _set_scene(self, psf: PSF | None) -> None:
        self.scene = Scene.of(self.sampling, psf)
        self.mixing = self.in_bins(self.scene.lighting.blurred)
        self.position = self.mixing @ self.scene.position
        reached = self.mixing + 1e-12
        self.excess = self._excess @ reached / reached.sum(axis=0)

    def in_bins(self, light: sparse.csr_array) -> Floats:
        """Return (B, S) each node's share of each bin, given the (N, S) light of the spectra."""
        return shares_of(self._members @ light).toarray()

    def field(self, priors: list[FieldPrior]) -> Field:
        """Lay out the modes around the isophotes, with their axis along the rotation's."""
        scene, look, ellipse = self.scene, self.look, self.scene.sources[0]
        direction = np.exp(1j * np.angle(ellipse.circularised(self.position)))
        design = np.column_stack([direction.real, direction.imag, np.ones(len(direction))])
        weight = 1 / np.hypot(look.mean_error, 10)
        dipole = np.linalg.lstsq(design * weight[:, None], look.mean * weight, 0.05)[0][:2]
        is_clear = np.linalg.norm(design[:, :2] @ dipole * weight) > _CLEAR_ROTATION
        turn = np.exp(-1j * np.angle(complex(*dipole))) if is_clear else 1
        places = np.array([one.circularised(scene.position) for one in scene.sources])
        places[0] *= turn
        light = scene.lighting.blurred.sum(axis=0).clip(1e-300)
        return Field.of(places / scene.resolution, scene.source_shares, light, priors)

    def first_weights(self, field: Field, others: Floats | None = None) -> Floats:
        """Return the (M,) weights of smooth maps through each bin's own Gaussian.

        The field's first two parameters must be the mean and the log of the dispersion. The last
        ones start at the `others`, and the rest at their priors' means.
        """
        look, start = self.look, np.tile(field.mean, (len(self.mixing), 1))
        error = np.full(start.shape, 0.1)
        start[:, 0], error[:, 0] = look.mean, np.hypot(2 * look.mean_error, 15)
        start[:, 1], error[:, 1] = np.log(look.std), 4 * look.log_std_error
        if others is not None:
            start[:, start.shape[1] - len(others) :] = others
        return field.nearest(self.mixing, start, error)

    def likelihood(self, field: Field, stars: Stars) -> Likelihood:
        """Return the likelihood of the spectra as they are now calibrated."""
        return Likelihood(self._data, self._dictionary, self.mixing, field, stars)

    def recalibrate(self, fit: PooledFit, *others: PooledFit) -> None:
        """Re-estimate the continua, gas, outliers and noise from one fit, and update all fits."""
        model = fit.likelihood.lines(fit.weights)
        self.observations.refine(model, self.position)
        self._data = self.observations.correlated(model, self._noise, fit.freedom)
        for one in (fit, *others):
            one.likelihood = one.likelihood.of_data(self._data)

    def draws(self, fit: PooledFit, count: int, seed: int) -> tuple[Floats, Floats]:
        """Return draws as `PooledFit.draws` does, with the error of any PSF."""
        wider = self.scene.wider
        return fit.draws(count, seed, None if wider is None else self.in_bins(wider.blurred))
