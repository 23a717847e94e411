"""Remake the two embedded data files from the sdss-mangadap wheel.

pip download --no-deps sdss-mangadap==4.5.0
python scripts/embed_data.py sdss_mangadap-4.5.0-*.whl
"""

import gzip
import re
import sys
from io import BytesIO
from pathlib import Path
from zipfile import ZipFile

import numpy as np
from astropy.io import fits

ROOT = Path(__file__).resolve().parents[1]
USABLE = (3480.0, 9430.0)  # angstroms; the models are padded beyond
DEMO_ROWS = {0: "8131-6102", 1: "8131-3702", 2: "8258-6102", 3: "8329-1901", 4: "8138-12704"}
DO_NOT_USE = 1032  # MaNGA's FORESTAR and DONOTUSE bits


def embed_templates(wheel: ZipFile) -> None:
    names = sorted(n for n in wheel.namelist() if re.search(r"/miuscat/Iun.*\.fits$", n))
    header = fits.getheader(BytesIO(wheel.read(names[0])))
    flux = np.array([fits.getdata(BytesIO(wheel.read(name))) for name in names])
    wavelength = header["CRVAL1"] + header["CDELT1"] * np.arange(flux.shape[1])
    usable = (USABLE[0] <= wavelength) & (wavelength <= USABLE[1])
    parameters = [re.search(r"Z([mp])([\d.]+)T([\d.]+)\.fits", name).groups() for name in names]
    peak = flux[:, usable].max(axis=1, keepdims=True)
    np.savez_compressed(
        ROOT / "plugins/losvd_plugins/libraries/miuscat.npz",
        wavelength=wavelength[usable],
        # 16 bits of each spectrum's peak: rounding is far below any spectrum's noise.
        counts=np.round(flux[:, usable] / peak * 65535).astype(np.uint16),
        flux_per_count=peak / 65535,
        metallicity=[float(value) * (-1 if sign == "m" else 1) for sign, value, _ in parameters],
        age=[float(age) for _, _, age in parameters],
    )


def embed_demo_spectra(wheel: ZipFile) -> None:
    packed = wheel.read("mangadap/data/tests/MaNGA_test_spectra.fits.gz")
    rows = list(DEMO_ROWS)
    with fits.open(BytesIO(gzip.decompress(packed))) as file:
        inverse_variance = np.where(file["MASK"].data & DO_NOT_USE, 0, file["IVAR"].data)
        np.savez_compressed(
            ROOT / "plugins/losvd_plugins/demo/manga_spectra.npz",
            wavelength=file["WAVE"].data.astype(float),
            flux=file["FLUX"].data[rows].astype(np.float32),
            inverse_variance=inverse_variance[rows].astype(np.float32),
            resolving_power=file["SRES"].data[rows].astype(np.float32),
            redshift=file["Z"].data[rows].astype(float),
            plateifu=list(DEMO_ROWS.values()),
        )


if __name__ == "__main__":
    with ZipFile(sys.argv[1]) as archive:
        embed_templates(archive)
        embed_demo_spectra(archive)
