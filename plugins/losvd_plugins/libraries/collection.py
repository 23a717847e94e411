"""The base class of libraries that are folders with one template in each FITS file."""

from abc import abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

import numpy as np
from astropy.io import fits

from losvd import Floats, Library, LosvdError, Medium, TemplateLibrary, Wavelengths
from losvd.fitsio import extension, open_fits, read_wavelengths

MAX_VALUES = 200_000_000  # templates x pixels
_SUFFIXES = (".fits", ".fit", ".fts", ".fits.gz", ".fit.gz")


@dataclass(frozen=True)
class Template:
    """One file's (P,) flux, its FWHM in angstroms, and its age and [M/H] if it is a population."""

    wavelengths: Wavelengths
    flux: Floats
    fwhm: float | Floats
    population: tuple[float, float] | None = None


def read_image(hdus: fits.HDUList, medium: Medium | None) -> tuple[Wavelengths, Floats]:
    """Return the wavelengths and flux of a file that holds one spectrum as an image."""
    hdu = extension(hdus, "FLUX", 0, 1)
    if not hdu.is_image or hdu.data.size != hdu.shape[-1]:
        raise LosvdError(
            "it is not a 1-D spectrum; move it, or choose files with the pattern option"
        )
    return read_wavelengths(hdu.header, 1, medium=medium), hdu.data.ravel()


@dataclass(frozen=True)
class FolderLibrary(TemplateLibrary):
    """A folder of FITS files, or a single one.

    Attributes:
        pattern: chooses among the files by name, such as "*Zp0.00*".
    """

    credit: ClassVar[str] = ""

    pattern: str = "*"

    @abstractmethod
    def read_template(self, hdus: fits.HDUList, name: str) -> Template:
        """Read one open file, whose name is given."""

    def files(self, path: Path) -> list[Path]:
        """Return the FITS files to read, without hidden ones such as those that macOS adds."""
        found = sorted(path.glob(self.pattern)) if path.is_dir() else [path]
        return [f for f in found if f.name.lower().endswith(_SUFFIXES) and f.name[0] != "."]

    def load(self, path: Path | None) -> Library:
        if path is None:
            raise LosvdError(
                f"these templates are not embedded; give --templates {self.name}:FOLDER"
            )
        files = self.files(path)
        if not files:
            raise LosvdError(
                f"{path} holds no FITS files that match {self.pattern}; check the path"
            )
        templates = []
        for file in files:
            templates.append(self._read(file))
            if len(files) * templates[-1].flux.size > MAX_VALUES:
                raise LosvdError(
                    f"{len(files)} templates of {templates[-1].flux.size} pixels exceed the limit "
                    f"of {MAX_VALUES:,} values; choose fewer with -O {self.name}.pattern=GLOB"
                )
        return _combine(templates, files, self.credit or f"Templates from {path.resolve().name}")

    def _read(self, file: Path) -> Template:
        with open_fits(file) as hdus:
            try:
                template = self.read_template(hdus, file.name)
            except LosvdError as error:
                raise LosvdError(f"{file.name}: {error}") from error
            # Libraries pad their spectra with zeros. The copy also lets the file be closed.
            flux = np.where(template.flux > 0, template.flux, np.nan)
        return Template(template.wavelengths, flux, template.fwhm, template.population)


def _combine(templates: list[Template], files: list[Path], credit: str) -> Library:
    """Put the templates on the first one's grid, extended to cover them all."""
    first = templates[0].wavelengths
    grid = first.values
    for template in templates:
        own = template.wavelengths.to(first.medium)
        margin = np.diff(own).max() / 2
        grid = np.concatenate([own[own < grid[0] - margin], grid, own[own > grid[-1] + margin]])

    flux, fwhm = np.empty((len(templates), grid.size)), np.full(grid.size, np.nan)
    for row, (template, file) in enumerate(zip(templates, files, strict=True)):
        own = template.wavelengths.to(first.medium)
        flux[row] = (
            template.flux if np.array_equal(own, grid) else _resample(own, template.flux, grid)
        )
        width = np.interp(grid, own, np.broadcast_to(template.fwhm, own.shape))
        covered = np.isfinite(flux[row])
        if np.any(np.abs(width / fwhm - 1)[covered] > 0.02):
            raise LosvdError(
                f"{file.name} differs in resolution from {files[0].name}; keep one library a folder"
            )
        fwhm = np.where(np.isnan(fwhm) & covered, width, fwhm)
    known = np.isfinite(fwhm)
    if not known.any():
        raise LosvdError("the templates have no positive flux; check the files")

    populations = [template.population for template in templates]
    ages, metallicities = np.array(populations).T if all(populations) else (None, None)
    wavelengths = Wavelengths(grid, first.medium, any(t.wavelengths.assumed for t in templates))
    fwhm = np.interp(grid, grid[known], fwhm[known])
    return Library(wavelengths, flux, fwhm, credit, ages, metallicities)


def _resample(wavelength: Floats, flux: Floats, grid: Floats) -> Floats:
    """Interpolate with a spline, which unlike straight lines does not broaden the spectrum."""
    from scipy.interpolate import CubicSpline

    good = np.isfinite(flux)
    if good.sum() < 2:
        return np.full(grid.size, np.nan)
    values = CubicSpline(wavelength[good], flux[good])(grid)
    return np.where(np.interp(grid, wavelength, good, 0, 0) > 0.999, values, np.nan)
