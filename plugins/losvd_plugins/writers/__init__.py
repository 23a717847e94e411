"""The built-in writers."""

from losvd import Writer, hookimpl

LOSVD_API = 1


@hookimpl
def losvd_writers() -> list[type[Writer]]:
    from .ecsv import Ecsv

    return [Ecsv]
