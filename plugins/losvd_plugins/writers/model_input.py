"""What the writers for dynamical models share: the galaxy's frame, and the choice of bins."""

import logging
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from msgspec import Meta

from losvd import Fit, Floats, Ints, LosvdError, Writer

log = logging.getLogger(__name__)

Finite = Annotated[float, Meta(ge=-1e6, le=1e6)]


@dataclass(frozen=True)
class ModelInput(Writer):
    """The options that place a model on the data; each writer's docstring describes them."""

    pa: Finite | None = None
    psf: Annotated[float, Meta(gt=0, le=1e3)] | None = None
    x0: Finite | None = None
    y0: Finite | None = None
    v_sys: Finite | None = None
    drop_flags: str | None = None

    def centre(self, fit: Fit) -> Floats:
        """Return (2,) arcsec: the centre given, or that of the light."""
        from losvd.results import light_centre

        if (self.x0 is None) != (self.y0 is None):
            raise LosvdError(f"give both {self.name}.x0 and {self.name}.y0, or neither")
        return light_centre(fit) if self.x0 is None else np.array([self.x0, self.y0])

    def kept_bins(self, fit: Fit) -> Ints:
        """Return the numbers of the bins to write."""
        from losvd.results import usable_bins

        return np.flatnonzero(usable_bins(fit, self.drop_flags, f"-O {self.name}.drop_flags"))

    def frame(self, fit: Fit, centre: Floats, pa: float, pa_source: str) -> dict[str, float]:
        """Return the centre, position angle, systemic velocity and seeing, and say whence."""
        from losvd.results import systemic_velocity

        psf = self.psf or fit.psf_fwhm or 0.0
        v_sys = systemic_velocity(fit, centre) if self.v_sys is None else self.v_sys
        statements = [
            (f"Centre: x = {centre[0]:.2f}, y = {centre[1]:.2f} arcsec", self.x0, "the light"),
            (f"Position angle: {pa:.1f} deg", self.pa, pa_source),
            (f"Systemic velocity: {v_sys:.1f} km/s", self.v_sys, "the velocity field"),
            *[(f"Seeing: {psf:.2f} arcsec FWHM", self.psf, "the input")] * bool(psf),
        ]
        for statement, given, source in statements:
            log.info("%s, %s.", statement, f"from {source}" if given is None else "as given")
        values = {"x0": centre[0], "y0": centre[1], "pa": pa, "v_sys": v_sys, "psf_fwhm": psf}
        return {name: float(value) for name, value in values.items()}

    def warn_of_flags(self, fit: Fit, kept: Ints) -> None:
        """Say how many flagged bins were left out, and how many were written."""
        if dropped := fit.fitted.sum() - len(kept):
            remedy = f"-O {self.name}.drop_flags=none keeps them"
            log.warning("%d flagged bins are left out; %s.", dropped, remedy)
        for flag in fit.schema.flags:
            if count := fit.flagged(flag.name)[kept].sum():
                log.warning("Written with %s (%d): %s.", flag.name, count, flag.message)
