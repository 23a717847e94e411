"""What the writers for dynamical models share: the galaxy's frame, and the choice of bins."""

import logging
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from msgspec import Meta

from losvd import PSF, Fit, Floats, Ints, LosvdError, Writer

from .common import require_fit
from .mirror_images import MirrorImages, Symmetry
from .smooth_maps import as_independent_spaxels

log = logging.getLogger(__name__)

Finite = Annotated[float, Meta(ge=-1e6, le=1e6)]
_ASYMMETRIC = 4.0  # reduced chi-squared


@dataclass(frozen=True)
class ModelInput(Writer):
    """The options that place a model on the data; each writer's docstring describes them."""

    usual_symmetry: ClassVar[Symmetry] = "none"

    pa: Finite | None = None
    psf: float | str | None = None
    x0: Finite | None = None
    y0: Finite | None = None
    v_sys: Finite | None = None
    drop_flags: str | None = None
    symmetrise: bool | Literal[Symmetry, "true", "false"] | None = None

    @property
    def symmetry(self) -> Symmetry:
        """The symmetry that is asked for. Given as a plain switch, it means bisymmetric."""
        switched: dict[str, Any] = {"true": "bisymmetric", "false": "none"}
        if self.symmetrise is None:
            return self.usual_symmetry
        return switched.get(str(self.symmetrise).lower(), self.symmetrise)

    def measurements(self, result: Any) -> tuple[Fit, PSF | None, bool]:
        """Return the bins, the PSF with which to model them, and whether they are free of seeing.

        A joint fit gives its maps as seen if a PSF is asked for, and otherwise free of seeing.
        """
        fit = require_fit(result)
        psf = fit.psf if self.psf is None else PSF.parse(self.psf, fit.footprint)
        if result.kind != "joint":
            return fit, psf, False
        is_free = psf is None and result.psf is not None
        return as_independent_spaxels(result, seen=not is_free), psf, is_free

    def centre(self, fit: Fit) -> Floats:
        """Return (2,) arcsec: the centre given, or that of the light."""
        from losvd.results import light_centre

        if (self.x0 is None) != (self.y0 is None):
            raise LosvdError(f"give both {self.name}.x0 and {self.name}.y0, or neither")
        return light_centre(fit) if self.x0 is None else np.array([self.x0, self.y0])

    def kept_bins(self, fit: Fit) -> Ints:
        """Return the numbers of the bins to write."""
        from losvd.results import usable_bins

        usable = usable_bins(fit, self.drop_flags, f"-O {self.name}.drop_flags")
        if not (kept := np.flatnonzero(usable & np.isfinite(fit.table["std"].value))).size:
            raise LosvdError("no usable bin shows stars, so there are no kinematics to write")
        return kept

    def frame(
        self, fit: Fit, centre: Floats, pa: float, pa_source: str, psf: PSF | None
    ) -> dict[str, Any]:
        """Return the centre, position angle, systemic velocity and seeing; log their sources."""
        from losvd.results import systemic_velocity

        v_sys = systemic_velocity(fit, centre) if self.v_sys is None else self.v_sys
        statements: list[tuple[str, object, str]] = [
            (f"Centre: x = {centre[0]:.2f}, y = {centre[1]:.2f} arcsec", self.x0, "the light"),
            (f"Position angle: {pa:.1f} deg", self.pa, pa_source),
            (f"Systemic velocity: {v_sys:.1f} km/s", self.v_sys, "the velocity field"),
        ]
        if psf is not None:
            parts = f" (Gaussians {psf})" * (len(psf.fwhms) > 1)
            statements.append((f"Seeing: {psf.fwhm:.2f} arcsec FWHM{parts}", self.psf, "the input"))
        for statement, given, source in statements:
            log.info("%s, %s.", statement, f"from {source}" if given is None else "as given")
        values = {"x0": centre[0], "y0": centre[1], "pa": pa, "v_sys": v_sys}
        values["psf_fwhm"] = psf.fwhm if psf else 0
        return {name: float(value) for name, value in values.items()}

    def on_axes(self, fit: Fit, kept: Ints, frame: dict[str, Any]) -> Floats:
        """Return the bins' (n, 2) arcsec along the major and the minor axis."""
        # The frame is rotated, without reflection, so that the major axis lies along +x.
        offset = (fit.data.x - frame["x0"] + 1j * (fit.data.y - frame["y0"]))[kept]
        offset = offset * np.exp(-1j * np.radians(frame["pa"] + 90))
        return np.column_stack([offset.real, offset.imag])

    def asymmetry(
        self, mirrors: MirrorImages, measured: dict[str, tuple[Floats, Floats, bool]]
    ) -> dict[str, Any]:
        """Log and return how far quantities, each (values, error, is odd), are from symmetric."""
        found = {name: mirrors.asymmetry(*quantity) for name, quantity in measured.items()}
        known = {name: result for name, result in found.items() if result}
        if self.symmetry != "none" and not known:
            log.warning("No bin has a mirror image within the field, so none is symmetrised.")
        for name, result in known.items():
            is_large = result["chi2"] > _ASYMMETRIC
            log.log(
                logging.WARNING if is_large else logging.INFO,
                "Asymmetry in %s: %.3g rms, with a reduced chi-squared of %.1f.%s",
                *(name, result["rms"], result["chi2"]),
                " Check the centre and the position angle, or the galaxy is not symmetric."
                * is_large,
            )
        return {
            "symmetrised": self.symmetry != "none",
            "symmetry": self.symmetry,
            "asymmetry": known,
        }

    def warn_of_flags(self, fit: Fit, kept: Ints) -> None:
        """Say how many flagged bins were left out, and how many were written."""
        if dropped := fit.fitted.sum() - len(kept):
            remedy = f"-O {self.name}.drop_flags=none keeps them"
            log.warning("%d flagged bins are left out; %s.", dropped, remedy)
        for flag in fit.schema.flags:
            if count := fit.flagged(flag.name)[kept].sum():
                log.warning("%d written bins are flagged %s: %s.", count, flag.name, flag.message)
