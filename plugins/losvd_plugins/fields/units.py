"""Units of velocity and angle, as files really spell them."""

import re

from astropy import units

from losvd import LosvdError

_SPELLINGS = {
    "km/s": r"km ?(/ ?s(ec)?|\.?s\^?\(?-1\)?|ps|s)",
    "m/s": r"m(eters?)? ?(/ ?s(ec(ond)?)?|\.?s\^?-1)",
    "arcsec": r"arcsec(ond)?s?|\"|''",
    "deg": r"deg(rees?)?",
}


def factor_to(wanted: str, stated: object, what: str) -> float:
    """Return the factor from a `stated` unit to the `wanted` one; none stated means that one."""
    text = str(stated or wanted).strip()
    name = next((u for u, form in _SPELLINGS.items() if re.fullmatch(form, text.lower())), text)
    unit = units.Unit(name, parse_strict="silent")
    if not unit.is_equivalent(wanted):
        raise LosvdError(f"the unit of {what} is {text!r}; give it in {wanted}")
    return float(unit.to(wanted))
