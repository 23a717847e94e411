"""How well the ages and metallicities of populations from other libraries are recovered.

python benchmarks/populations.py FOLDER

FOLDER is mangadap/data/spectral_templates in the unpacked sdss-mangadap wheel.
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np

import losvd
from foreign_mocks import foreign_library

INSTRUMENT = losvd.Spectrograph(4000, 6800, pixel=1.25, fwhm=4.0)
WINDOWS = {"default": None, "4800-5500": (4800, 5500)}


def main(folder: Path) -> None:
    print(
        "| Stars | Window | n | Age factor, median | 68% | 90% | Covered | [M/H] error | Covered |"
    )
    print("|---" * 9 + "|")
    for label in ("MaStar populations", "ELODIE populations"):
        library = foreign_library(folder, label)
        chosen = np.flatnonzero((library.ages > 0.09) & (library.metallicities > -0.75))
        chosen = chosen[:: len(chosen) // 24 + 1]
        ages, metals = library.ages[chosen], library.metallicities[chosen]
        rows = [
            losvd.simulate_spectra(
                age=age, metallicity=z, templates=library, instrument=INSTRUMENT, seed=seed
            ).spectra
            for seed, (age, z) in enumerate(zip(ages, metals, strict=True))
        ]
        flux, error = np.vstack([one.flux for one in rows]), np.vstack([one.error for one in rows])
        for name, window in WINDOWS.items():
            spectra = replace(rows[0], flux=flux, error=error)
            table = losvd.fit(spectra, window=window, max_extension=1, jobs=1).table
            age, offset = table["age"].value, table["metallicity"].value - metals
            factors = np.exp(np.quantile(np.abs(np.log(age / ages)), [0.5, 0.68, 0.9]))
            cells = [
                *(f"{factor:.2f}" for factor in factors),
                f"{np.mean(np.abs(age - ages) <= table['age_err'].value):.0%}",
                f"{np.quantile(np.abs(offset), 0.68):.2f}",
                f"{np.mean(np.abs(offset) <= table['metallicity_err'].value):.0%}",
            ]
            print(f"| {label} | {name} | {len(ages)} | " + " | ".join(cells) + " |", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
