"""The built-in priors."""

from losvd import Prior, hookimpl

LOSVD_API = 1


@hookimpl
def losvd_priors() -> list[type[Prior]]:
    return []
