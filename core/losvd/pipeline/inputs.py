"""Reads the spectra of one observation, from files or from objects in memory."""

import filecmp
import logging
from collections.abc import Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from losvd.api.kinds import READER
from losvd.api.registry import Registry
from losvd.base.errors import LosvdError
from losvd.data.settings import Settings
from losvd.data.spectra import Spectra
from losvd.pipeline.assumptions import with_user_settings
from losvd.prepare.arms import join_arms

log = logging.getLogger(__name__)

# A path, `Spectra`, or any object that `prepare.held` knows.
Source = Any


def path_of(source: Source) -> Path | None:
    """Return the source's path, if it is one."""
    return Path(source) if isinstance(source, str | PathLike) else None


def describe_source(source: Source) -> str:
    """Return what the provenance records of an input."""
    return "(arrays)" if path_of(source) is None else str(source)


def read_arms(
    sources: Sequence[Source], settings: Settings, registry: Registry
) -> tuple[Spectra, str | None]:
    """Return the arms of one observation joined, and the name of the first one's reader."""
    read = [read_source(source, settings.reader, registry) for source in sources]
    arms = [with_user_settings(spectra, settings) for spectra, _ in read]
    labels = [str(path_of(source) or f"arm {number}") for number, source in enumerate(sources, 1)]
    joined = join_arms(arms, labels)
    if len(arms) > 1 and joined.fwhm is None and settings.fwhm is None:
        lacking = next(label for label, arm in zip(labels, arms, strict=True) if arm.fwhm is None)
        raise LosvdError(
            f"{lacking} does not state its spectral resolution; give --fwhm FILE, a table of "
            "wavelength and FWHM that covers all the arms"
        )
    if joined.wavelengths.joins and isinstance(settings.fwhm, float):
        log.warning("Taking one FWHM for all the arms; if they differ, give --fwhm a table.")
    return joined, read[0][1]


def read_source(source: Source, name: str | None, registry: Registry) -> tuple[Spectra, str | None]:
    """Return the spectra of a file or an object, and the name of the reader, if one was used."""
    if isinstance(source, Spectra):
        return source, name
    if path := path_of(source):
        return read_spectra(path, name, registry)
    from losvd.prepare.held import as_fits, as_spectra

    if (hdus := as_fits(source)) is None:
        return as_spectra(source), None
    original = Path(hdus.filename() or "arrays.fits")
    # Readers need a file. Their memory maps stay valid after it is deleted.
    with TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        copy = Path(folder, f"{stem(original)}.fits")
        hdus.writeto(copy, output_verify="ignore")
        # Some readers need the files that lie beside the original.
        unchanged = original.is_file() and filecmp.cmp(original, copy, shallow=False)
        return read_spectra(original if unchanged else copy, name, registry)


def read_spectra(path: Path, name: str | None, registry: Registry) -> tuple[Spectra, str]:
    """Read a file with the named reader, or the one that recognises it; return its name too."""
    reader = registry.reader_for(READER, path, name)
    spectra = registry.call(READER, reader.read, Spectra, path)
    return replace(spectra, name=spectra.name or stem(path)), reader.name


def stem(path: Path) -> str:
    """Return a file's name without its extension, counting `.fits.gz` as one."""
    return (path.with_suffix("") if path.suffix.lower() in (".gz", ".bz2", ".fz") else path).stem
