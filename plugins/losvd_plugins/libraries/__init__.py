"""The built-in libraries."""

from losvd import TemplateLibrary, hookimpl

LOSVD_API = 1


@hookimpl
def losvd_libraries() -> list[type[TemplateLibrary]]:
    from .folder import Folder
    from .mastar import Mastar
    from .miles import Miles
    from .miuscat import Miuscat
    from .ppxf import Ppxf
    from .xsl import Xsl

    return [Miuscat, Miles, Mastar, Xsl, Ppxf, Folder]
