"""The columns, flags and arrays of a joint fit."""

from dataclasses import replace

from losvd import BinArray, Column, Schema
from losvd.results import FIT_SCHEMA

MOMENTS = ("v", "sigma", "h3", "h4", "mean", "std")
TWO_PEAKS = 0.8
"""The `p_multi` from which an LOSVD is flagged."""
POOR_CHI2, POOR_RESIDUAL = 2.5, 5.0
"""A bin is flagged at this many times the median `chi2`, or this many sigma in a residual."""

_SHORT = {"mean": "Mean", "std": "Std"}
_OF_FIT = {column.name: column for column in FIT_SCHEMA.columns}
_ARRAYS = tuple(one for one in FIT_SCHEMA.arrays if one.location and one.name != "losvd_syserr")


def _seen(name: str) -> Column:
    column = _OF_FIT[name]
    return replace(
        column,
        name=f"{name}_seen",
        meaning=f"`{name}` with the seeing",
        symbol=f"{_SHORT.get(name, column.symbol)} as seen",
    )


def _residual(name: str, what: str) -> Column:
    return Column(
        f"{name}_residual",
        "km/s",
        f"the {what} of the bin's spectrum alone, minus the model's",
        has_error=True,
        symbol=f"{what.capitalize()} residual",
        decimals=1,
        colours="signed",
    )


_FLAGS = (
    replace(
        FIT_SCHEMA.flag("not_converged"),
        meaning="the fit did not converge",
        advice="check the residual maps",
        when="its last step still lowered chi-squared by 0.1",
    ),
    replace(
        FIT_SCHEMA.flag("poor_fit"),
        meaning="the model misses the spectrum of the spaxel's bin",
        advice="look for a star, a companion or structure that the maps lack",
        when=f"`chi2` is over {POOR_CHI2} times the median, or a residual is over "
        f"{POOR_RESIDUAL:g} sigma",
    ),
    replace(
        FIT_SCHEMA.flag("two_peaks"),
        advice="use mean and std, or losvd decompose",
        spoils_velocity=False,
    ),
)
_PLACE = tuple(_OF_FIT[name] for name in ("bin", "x", "y"))
_SHARED = tuple(
    replace(
        _OF_FIT[f"{name}_syserr"], meaning=f"the part of `{name}_err` that the whole map shares"
    )
    for name in MOMENTS
)
OF_BINS = (
    _residual("mean", "velocity"),
    _residual("std", "dispersion"),
    replace(_OF_FIT["snr"], meaning="median signal-to-noise ratio per pixel, of the bin"),
    replace(_OF_FIT["chi2"], meaning="reduced, of the bin, with the errors as stated"),
)
_REST = tuple(_OF_FIT[name] for name in ("p_multi", "flags", "flux", "spaxels", "note", "redshift"))

BIN_SCHEMA = Schema(
    (*_PLACE, *(_OF_FIT[name] for name in MOMENTS), *OF_BINS, *_REST, *_SHARED), _FLAGS, _ARRAYS
)
"""The schema of the bins that the cube was compressed into. Their values include the seeing."""

SPAXEL_SCHEMA = Schema(
    (
        *_PLACE,
        *(_OF_FIT[name] for name in MOMENTS),
        *map(_seen, MOMENTS),
        *OF_BINS,
        Column(
            "light_residual",
            "",
            "the ratio of the cube's image to the model's, minus 1",
            symbol="Light residual",
            decimals=3,
            colours="signed",
        ),
        _OF_FIT["vrms"],
        *_REST,
        *_SHARED,
        _OF_FIT["vrms_syserr"],
    ),
    _FLAGS,
    (
        *_ARRAYS,
        BinArray("losvd_seen", "", "`losvd_mean` with the seeing", ("velocity",), dtype="float32"),
        BinArray("losvd_seen_err", "", "its standard deviation", ("velocity",), dtype="float32"),
    ),
)
"""The schema of the spaxels. Values are free of seeing, unless their names end in `_seen`."""
