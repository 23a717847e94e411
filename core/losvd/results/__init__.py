"""Results, their files, and what analyses, writers and figures derive from a fit."""

from typing import Any

import lazy_loader

_own, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name: str) -> Any:
    if name in __all__:
        return _own(name)
    from losvd.api.names import analysis_attribute

    return analysis_attribute(__name__, name)
