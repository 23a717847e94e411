"""The built-in readers."""

from losvd import Reader, hookimpl

LOSVD_API = 1


@hookimpl
def losvd_readers() -> list[type[Reader]]:
    from .califa import Califa
    from .cube import Cube
    from .manga import Manga
    from .muse import Muse
    from .rows import Rows
    from .sami import Sami
    from .sauron import Atlas3d, Sauron
    from .sdss import Sdss
    from .text import Text

    return [Sami, Califa, Sdss, Manga, Muse, Sauron, Atlas3d, Cube, Rows, Text]
