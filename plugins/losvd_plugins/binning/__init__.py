"""The built-in binnings."""

from losvd import Binning, hookimpl

LOSVD_API = 1


@hookimpl
def losvd_binnings() -> list[type[Binning]]:
    return []
