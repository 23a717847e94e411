"""MaNGA's summary file, DRPall."""

import re
from pathlib import Path

import numpy as np
from astropy.io import fits

from losvd import Floats
from losvd.fitsio import open_fits, peek

from ..components import Target, TargetList

_CRITICAL = 1 << 30  # of DRP3QUAL
_CUBE = re.compile(r"manga-(\d+-\d+)-LOGCUBE\.fits(\.gz)?")
_MAX_ELLIPTICITY = 0.95


class Drpall(TargetList):
    """MaNGA's DRPall, with the NSA's redshift and elliptical Petrosian aperture of each galaxy."""

    name = "drpall"

    def recognises(self, path: Path) -> bool:
        return any(
            {"PLATEIFU", "DRP3QUAL"} <= {str(value).upper() for value in header.values()}
            for header in peek(path).values()
        )

    def read(self, path: Path, folder: Path) -> list[Target]:
        # This order makes an uncompressed cube take precedence over its gzipped copy.
        files = sorted(
            folder.rglob("manga-*-LOGCUBE.fits*"), key=lambda file: file.name, reverse=True
        )
        cubes = {found[1]: file for file in files if (found := _CUBE.fullmatch(file.name))}
        with open_fits(path) as hdus:
            table = hdus["MANGA" if "MANGA" in hdus else 1].data
            # `z` also has the redshifts of ancillary targets that the NSA lacks.
            redshift = _known(table, "nsa_z", 0, 1)
            options = {
                "redshift": np.where(np.isnan(redshift), _known(table, "z", 0, 1), redshift),
                "radius": _known(table, "nsa_elpetro_th50_r", 0, 1000),
                "ellipticity": (1 - _known(table, "nsa_elpetro_ba", 0, 1)).clip(
                    0, _MAX_ELLIPTICITY
                ),
                "pa": _known(table, "nsa_elpetro_phi", -360, 360),
            }
            names, quality = np.char.strip(table["plateifu"]).tolist(), table["drp3qual"].tolist()
        return [
            Target(
                cubes[name].relative_to(folder).as_posix()
                if name in cubes
                else f"manga-{name}-LOGCUBE.fits.gz",
                name,
                {key: f"{one[row]:.7g}" for key, one in options.items() if np.isfinite(one[row])},
                ("The survey marks this cube as critically flawed.",)
                * bool(quality[row] & _CRITICAL),
            )
            for row, name in enumerate(names)
        ]


def _known(table: fits.FITS_rec, name: str, above: float, most: float) -> Floats:
    """Return a column, with NaN for the -9999 of a missing value, or all NaN if it is absent."""
    if name not in (column.lower() for column in table.names):
        return np.full(len(table), np.nan)
    values = np.array(table[name], float)
    return np.where((values > above) & (values <= most), values, np.nan)
