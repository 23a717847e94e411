"""The built-in libraries."""

from losvd import TemplateLibrary, hookimpl

LOSVD_API = 1


@hookimpl
def losvd_libraries() -> list[type[TemplateLibrary]]:
    from .miuscat import Miuscat

    return [Miuscat]
