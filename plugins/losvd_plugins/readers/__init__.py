"""The built-in readers."""

from losvd import Reader, hookimpl

LOSVD_API = 1


@hookimpl
def losvd_readers() -> list[type[Reader]]:
    return []
