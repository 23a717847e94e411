"""The analysis function and its result class, which users import from `losvd`."""

import numpy as np

from losvd import Column, Fit, LosvdError, Schema, TableResult
from losvd.results import bin_light, light_centre, usable_bins

__all__ = ["DispersionProfile", "dispersion_profile"]

SCHEMA = Schema.of(
    Column("radius", "arcsec", "light-weighted mean radius of the ring", decimals=2),
    Column("std", "km/s", "light-weighted mean dispersion", has_error=True, decimals=1),
    Column("bins", "", "number of bins in the ring", dtype="int"),
)


class DispersionProfile(TableResult):
    """A row for each ring, from the centre outwards."""

    kind = "dispersion_profile"

    def summary(self) -> str:
        first, last = self.table["std"][[0, -1]]
        return f"The dispersion goes from {first:.0f} km/s in the centre to {last:.0f} km/s."


def dispersion_profile(fit: Fit, rings: int = 5) -> DispersionProfile:
    """Average the dispersion in circular rings that hold equally many bins."""
    numbers, (x0, y0) = np.flatnonzero(usable_bins(fit)), light_centre(fit)
    if not 1 <= rings <= len(numbers):
        raise LosvdError(f"this fit has {len(numbers)} usable bins; ask for 1 to that many rings")
    radius, light = np.hypot(fit.data.x - x0, fit.data.y - y0), bin_light(fit)
    std, shared = fit.table["std"].value, fit.table["std_syserr"].value
    own, rows = fit.independent_error("std"), []
    for ring in np.array_split(numbers[np.argsort(radius[numbers])], rings):
        weight = light[ring] / light[ring].sum()
        # The errors that bins share, such as the templates', do not average away.
        error = np.hypot(np.linalg.norm(weight * own[ring]), weight @ shared[ring])
        rows.append((weight @ radius[ring], weight @ std[ring], error, len(ring)))
    columns = dict(zip(("radius", "std", "std_err", "bins"), np.transpose(rows), strict=True))
    return DispersionProfile.of(SCHEMA, columns, fit, rings=rings)
