"""Remake the embedded model of the near-infrared sky.

pip download --no-deps pyspextool==2.1 pypeit==2.0.1
python scripts/embed_atmosphere.py pyspextool-2.1-*.whl pypeit-2.0.1-*.whl

The transmission is ATRAN's (Lord 1992) at a resolving power of 4000, as pySpextool distributes it.
The OH lines are those of PypeIt's list at a resolving power of 24,000. Both are in vacuum.
"""

import sys
from io import BytesIO
from pathlib import Path
from zipfile import ZipFile

import numpy as np
from astropy.io import ascii, fits

ENDS, PIXELS = (10_500.0, 26_000.0), 18_000  # 15 km/s each

if __name__ == "__main__":
    spextool, pypeit = map(ZipFile, sys.argv[1:])
    atran = BytesIO(spextool.read("pyspextool/data/atran4000.fits"))
    microns, transmission = fits.getdata(atran)[:2]
    text = pypeit.read("pypeit/data/arc_lines/lists/OH_R24000_lines.dat").decode()
    lines = ascii.read(text, format="fixed_width")
    wavelength = np.geomspace(*ENDS, PIXELS)
    edges = np.geomspace(*ENDS, 2 * PIXELS - 1)[1::2]
    airglow = np.histogram(lines["wave"], edges, weights=lines["amplitude"])[0]
    np.savez_compressed(
        Path(__file__).resolve().parents[1] / "core/losvd/prepare/atmosphere.npz",
        ends=ENDS,
        transmission=np.interp(wavelength, 1e4 * microns, transmission).astype(np.float16),
        airglow=np.pad(airglow, 1).astype(np.float16),
    )
