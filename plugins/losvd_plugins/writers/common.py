"""What the writers share."""

from typing import Any

from losvd import Fit, LosvdError

_RECORDED = ("name", "data_credit", "template_credit", "prior", "versions")


def require_fit(result: Any) -> Fit:
    """Return the result if it holds LOSVDs."""
    if not isinstance(result, Fit):
        raise LosvdError(
            "it writes LOSVDs, and this is a rotation curve; give a results file of `losvd run`, "
            "or choose the writer ecsv, fits or arviz"
        )
    return result


def origin(fit: Fit) -> dict[str, Any]:
    """Return the object's name, the credits, the prior and the versions."""
    return {key: fit.provenance[key] for key in _RECORDED}
