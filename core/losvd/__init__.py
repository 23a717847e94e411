"""Bayesian line-of-sight velocity distributions of galaxies, and analyses of them.

Names are imported on first use, which keeps the command line quick to start. Those that the core
lacks are looked for among the installed analyses.
"""

from pathlib import Path as _Path
from typing import Any as _Any

import lazy_loader as _lazy_loader

_own, _, _OWN_NAMES = _lazy_loader.attach_stub(
    __name__, str(_Path(__file__).with_name("_public.pyi"))
)


def __getattr__(name: str) -> _Any:
    if name in _OWN_NAMES:
        return _own(name)
    if name == "__all__":
        return __dir__()
    from losvd.api.names import analysis_attribute

    return analysis_attribute(__name__, name)


def __dir__() -> list[str]:
    from losvd.api.names import analysis_names

    return sorted({*_OWN_NAMES, *analysis_names()})
