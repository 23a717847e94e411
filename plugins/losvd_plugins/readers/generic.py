"""The base class of the generic FITS readers, which finds flux, errors, mask and wavelengths."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal

import msgspec
import numpy as np
from astropy.io import fits

from losvd import (
    Derived,
    Flagged,
    Floats,
    LosvdError,
    Reader,
    Spectra,
    Wavelengths,
    from_logarithms,
)
from losvd.fitsio import ErrorKind, extension, labelled, linear_axis, read_axis, to_sigma

from .errors import AMBIGUOUS_NAMES, in_flux_unit, kind_by_scatter, stated_kind
from .headers import described, merged_header
from .overrides import in_angstroms, offering_units
from .stacking import row_of, together
from .tabular import FLUX_NAMES, LOG_NAMES, MASK_NAMES

_AXIS_NAMES = ("wave", "wavelength", "lambda", "awav", *LOG_NAMES)
_OTHER_NAMES = (
    *("sky", "model", "sres", "specres", "fwhm", "lsf", "exp", "expmap", "wmap", "fibcover"),
    *("noskysub", "z", "redshift"),
)

Arrange = Callable[[Any], Any]


def images(hdus: fits.HDUList) -> list[Any]:
    """Return the HDUs that hold arrays."""
    return [hdu for hdu in hdus if hdu.is_image and hdu.shape]


def named(candidates: list[Any], names: tuple[str, ...]) -> Any:
    """Return the first HDU with one of the lower-case names, or None."""
    return next((hdu for hdu in candidates if hdu.name.lower() in names), None)


@dataclass(frozen=True)
class GenericReader(Reader):
    """A reader of FITS files that follow no survey's layout.

    Attributes:
        error: what the error extension holds, if the file does not say; "none" ignores it.
        flux_hdu, error_hdu, mask_hdu: names or numbers, if the usual names do not find them.
            A `mask_hdu` of "none" ignores the mask.
        step: the pixel size, in the header's unit, in place of its CD and CDELT.
        start: the first pixel's wavelength. With it, both are in angstroms.
        unit: of the wavelengths, in place of the file's; "log10" and "ln" are of angstroms.
    """

    error: ErrorKind | Literal["none"] | None = None
    flux_hdu: str | int | None = None
    error_hdu: str | int | None = None
    mask_hdu: str | int | None = None
    step: float | None = None
    start: Annotated[float, msgspec.Meta(gt=0)] | None = None
    unit: str = ""

    def find_flux(self, hdus: fits.HDUList, candidates: list[Any]) -> Any:
        """Return the HDU of the flux among the candidates, or None."""
        if self.flux_hdu is not None:
            return extension(hdus, self.flux_hdu)
        reserved = (*_AXIS_NAMES, *MASK_NAMES, *AMBIGUOUS_NAMES, *_OTHER_NAMES)
        rest = (h for h in candidates if h.name.lower() not in reserved and not stated_kind(h))
        return named(candidates, (*FLUX_NAMES, "sci")) or next(rest, None)

    def image_spectra(
        self,
        hdus: fits.HDUList,
        flux: Any,
        axis: int,
        arrange: Arrange,
        unlabelled: ErrorKind | None = None,
    ) -> Spectra:
        """Return the spectra of an image or a cube, without positions.

        Args:
            hdus: the file.
            flux: its HDU of the flux.
            axis: the FITS axis that describes the wavelengths.
            arrange: turns the file's arrays into (N, P).
            unlabelled: the kind of errors that do not state theirs, where the layout fixes it.
        """
        wavelengths, order = self.find_wavelengths(hdus, flux, axis, arrange(flux.data).shape[1])

        def rows(data: Any) -> Any:
            # A mask may be of whole spaxels, or the same for every row.
            return arrange(np.broadcast_to(data, flux.shape))[:, order]

        values, mask = rows(flux.data), self._find_mask(hdus, flux)
        error = self._find_errors(hdus, flux, mask, rows, wavelengths, unlabelled)
        spectra = Spectra(wavelengths, values if mask is None else Flagged(values, rows(mask.data)))
        spectra = replace(spectra, error=error)
        if (listed := named(images(hdus), ("fwhm", "sres", "specres"))) is not None:
            fwhm = listed.data[order] if listed.data.ndim == 1 else rows(listed.data)
            if listed.name != "FWHM":
                fwhm = Derived(np.divide, np.broadcast_to(wavelengths.values, fwhm.shape), fwhm)
            spectra = replace(spectra, fwhm=fwhm, fwhm_origin=f"the extension {listed.name}")
        spectra = described(spectra, merged_header(hdus, flux))
        listed = named(images(hdus), _AXIS_NAMES) if self.step is None else None
        if listed is not None and listed.shape == flux.shape and len(flux.shape) == 2:
            own = self._listed(listed)[:, order]
            if (own != own[0]).any():
                spectra = replace(spectra, fwhm=None, fwhm_origin="")
                return together([row_of(spectra, *pair) for pair in enumerate(own)])
        return spectra

    def find_wavelengths(
        self, hdus: fits.HDUList, flux: Any, axis: int, length: int
    ) -> tuple[Wavelengths, slice]:
        """Return the wavelengths from their own extension or a header, and the pixels' order."""
        header = merged_header(hdus, flux)
        listed = named(images(hdus), _AXIS_NAMES)
        if listed is None or self.step is not None:
            try:
                with offering_units(self.name):
                    return read_axis(
                        self._with_overrides(header, axis), axis, length=length, hdus=hdus
                    )
            except LosvdError as error:
                known = f"CRVAL{axis}" in header and "disagree" in str(error)
                start = "" if known else f" -O {self.name}.start=ANGSTROM"
                raise LosvdError(f"{error}, or give{start} -O {self.name}.step=STEP") from error
        values = np.atleast_2d(listed.data)
        if values.shape[1:] != (length,):
            raise LosvdError(
                f"extension {listed.name} does not hold rows of {length} wavelengths; give "
                f"-O {self.name}.start=ANGSTROM -O {self.name}.step=STEP"
            )
        angstroms = self._listed(listed)[0]
        order = slice(None, None, -1 if angstroms[0] > angstroms[-1] else 1)
        if listed.name == "AWAV":
            return Wavelengths(angstroms[order], "air", origin="the extension AWAV"), order
        return labelled(angstroms[order], [listed.header, header], axis), order

    def _listed(self, hdu: Any) -> Floats:
        """Return the (1, P) or (N, P) angstroms in an extension of wavelengths."""
        values = np.atleast_2d(hdu.data)
        if not self.unit and hdu.name.lower() in LOG_NAMES and values.max() < 20:
            return from_logarithms(values)
        with offering_units(self.name):
            return in_angstroms(values, self.unit or str(hdu.header.get("BUNIT", "")))

    def _with_overrides(self, header: fits.Header, axis: int) -> fits.Header:
        if self.unit:
            # `read_axis` recognises logarithms by their size, if CUNIT does not contradict that.
            header[f"CUNIT{axis}"] = self.unit
        if self.step is None:
            if self.start is not None:
                raise LosvdError("the first wavelength is given without a step")
            return header
        for key in (f"CD{axis}_{axis}", f"PC{axis}_{axis}", *(["DC-FLAG"] if self.start else [])):
            header.remove(key, ignore_missing=True)
        header[f"CDELT{axis}"] = self.step
        if self.start is not None:
            kind = str(header.get(f"CTYPE{axis}", ""))[:4]
            kind = kind if kind in ("AWAV", "WAVE") else ""
            header.update(linear_axis(axis, kind, "Angstrom", self.start, self.step))
        return header

    def _find_mask(self, hdus: fits.HDUList, flux: Any) -> Any:
        shapes = [flux.shape, *([flux.shape[-2:]] if len(flux.shape) > 2 else [flux.shape[-1:]])]
        if self.mask_hdu is not None:
            return None if self.mask_hdu == "none" else _shaped(hdus, self.mask_hdu, shapes)
        alike = (hdu for shape in shapes for hdu in images(hdus) if hdu.shape == shape)
        return next((hdu for hdu in alike if hdu.name.lower().split("_")[-1] in MASK_NAMES), None)

    def _find_errors(
        self,
        hdus: fits.HDUList,
        flux: Any,
        mask: Any,
        rows: Arrange,
        wavelengths: Wavelengths,
        unlabelled: ErrorKind | None,
    ) -> Derived | None:
        if self.error == "none":
            return None
        others = [
            hdu
            for hdu in images(hdus)
            if hdu not in (flux, mask)
            and hdu.shape == flux.shape
            and hdu.name.lower() not in MASK_NAMES + _OTHER_NAMES + _AXIS_NAMES
        ]
        if self.error_hdu is not None:
            others = [_shaped(hdus, self.error_hdu, [flux.shape])]
        if not others:
            if self.error is not None:
                raise LosvdError(f"no extension holds errors; give -O {self.name}.error_hdu=NAME")
            return None
        found = next(filter(stated_kind, others), None) or named(others, AMBIGUOUS_NAMES)
        errors = found or others[0]
        kind = self.error or stated_kind(errors) or unlabelled
        if kind is None and found is not None:
            kind = kind_by_scatter(rows(flux.data), rows(errors.data), f"Extension {errors.name}")
        if kind is None:
            raise LosvdError(
                f"cannot tell what extension {errors.name or hdus.index(errors)} holds; give "
                f"-O {self.name}.error=sigma, variance, ivar or none"
            )
        unit, flux_unit = (str(hdu.header.get("BUNIT", "")) for hdu in (errors, flux))
        return in_flux_unit(to_sigma(rows(errors.data), kind), kind, unit, flux_unit, wavelengths)


def _shaped(hdus: fits.HDUList, name: str | int, shapes: list[tuple[int, ...]]) -> Any:
    hdu = extension(hdus, name)
    if not hdu.is_image or hdu.shape not in shapes:
        raise LosvdError(f"extension {name} is not an image of shape {shapes[0]}; choose another")
    return hdu
