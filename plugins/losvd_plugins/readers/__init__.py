"""The built-in readers."""

from losvd import Reader, hookimpl

LOSVD_API = 1


@hookimpl
def losvd_readers() -> list[type[Reader]]:
    from .rows import Rows
    from .sdss import Sdss
    from .text import Text

    return [Sdss, Rows, Text]
