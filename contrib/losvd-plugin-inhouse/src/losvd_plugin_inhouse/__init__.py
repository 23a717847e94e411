"""A group's own templates, kept in one HDF5 file.

The file has the datasets `wavelength` (P,), in vacuum nanometres, and `flux` (T, P), and the
attributes `resolving_power` and `credit`.
"""

from dataclasses import dataclass
from pathlib import Path

import h5py

import losvd

LOSVD_API = 1


@dataclass(frozen=True)
class InHouse(losvd.TemplateLibrary):
    """Templates in our group's HDF5 format.

    Attributes:
        every: use only every nth template.
    """

    name = "inhouse"

    every: int = 1

    def recognises(self, path: Path) -> bool:
        if not (path.is_file() and h5py.is_hdf5(path)):
            return False
        with h5py.File(path) as file:
            return "resolving_power" in file.attrs

    def load(self, path: Path | None) -> losvd.Library:
        if path is None or not self.recognises(path):
            raise losvd.LosvdError("give one of our template files: --templates FILE.h5")
        with h5py.File(path) as file:
            wavelength = 10 * file["wavelength"][:]
            return losvd.Library(
                losvd.Wavelengths(wavelength, "vacuum"),
                file["flux"][:: self.every],
                fwhm=wavelength / file.attrs["resolving_power"],
                credit=file.attrs["credit"],
            )


@losvd.hookimpl
def losvd_libraries() -> list[type[losvd.TemplateLibrary]]:
    return [InHouse]
