"""The embedded default library. `scripts/embed_data.py` makes its file."""

from pathlib import Path

import numpy as np

from losvd import Library, TemplateLibrary, Wavelengths

CREDIT = (
    "MIUSCAT stellar population models, copyright the MILES team (Vazdekis et al. 2012, MNRAS 424, "
    "157), as distributed in sdss-mangadap"
)


class Miuscat(TemplateLibrary):
    """200 MIUSCAT populations, 3480-9430 A at FWHM 2.51 A (embedded)."""

    name = "miuscat"
    priority = 10

    def load(self, path: Path | None) -> Library:
        with np.load(Path(__file__).with_suffix(".npz")) as file:
            return Library(
                Wavelengths(file["wavelength"], "air"),
                file["counts"] * file["flux_per_count"].astype(float),
                fwhm=2.51,
                credit=CREDIT,
                ages=file["age"],
                metallicities=file["metallicity"],
            )
