"""WEAVE LIFU L1 stackcubes. Tested on simulated cubes only."""

from pathlib import Path

import numpy as np

import losvd
from losvd import fitsio

LOSVD_API = 1

# The cubes do not store their resolution; these are the nominal resolving powers.
RESOLVING_POWER = {"LOWRES": 2500, "HIGHRES": 10000}


def noise_inflation(spaxels: np.ndarray) -> np.ndarray:
    """The empirical relation of the waqaqc package; a fibre spans about five spaxels."""
    return 1 + 1.53 * np.log10(spaxels) ** 1.19


def arm_of(path: Path) -> str | None:
    header = fitsio.peek_primary(path)
    camera = header.get("CAMERA") or header.get("INSTRUME")
    is_lifu = camera in ("WEAVEBLUE", "WEAVERED") and header.get("OBSMODE") == "LIFU"
    return camera.removeprefix("WEAVE") if is_lifu else None


class Weave(losvd.Reader):
    """A WEAVE LIFU stackcube of either arm."""

    name = "weave"

    def recognises(self, path: Path) -> bool:
        return arm_of(path) is not None

    def read(self, path: Path) -> losvd.Spectra:
        with fitsio.open_fits(path) as hdus:
            if (arm := arm_of(path)) is None:
                raise losvd.LosvdError(f"{path} is not a WEAVE LIFU cube; check --reader")
            data, weights, sensitivity = (
                fitsio.extension(hdus, f"{arm}_{name}") for name in ("DATA", "IVAR", "SENSFUNC")
            )
            counts = fitsio.as_rows(data.data)
            sigma = fitsio.to_sigma(fitsio.as_rows(weights.data), "ivar")
            calibration = np.broadcast_to(sensitivity.data.astype(float), counts.shape)
            wavelengths = fitsio.read_wavelengths(data.header, 3)
            footprint = fitsio.read_footprint(data.header)
            power = RESOLVING_POWER.get(hdus[0].header.get("MODE"))
            return losvd.Spectra(
                wavelengths,
                losvd.Derived(np.multiply, counts, calibration),
                losvd.Derived(np.multiply, sigma, calibration),
                fwhm=wavelengths.values / power if power else None,
                x=footprint.x.ravel(),
                y=footprint.y.ravel(),
                footprint=footprint,
                noise_inflation=noise_inflation,
                name=str(hdus[0].header.get("CCNAME1", "")),
                credit="WEAVE, William Herschel Telescope",
            )


@losvd.hookimpl
def losvd_readers() -> list[type[losvd.Reader]]:
    return [Weave]
