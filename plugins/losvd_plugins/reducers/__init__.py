"""The built-in reducers."""

from losvd import Reducer, hookimpl

LOSVD_API = 1


@hookimpl
def losvd_reducers() -> list[type[Reducer]]:
    from .nmf import NonNegativeFactors
    from .pca import PrincipalComponents, WholeLibrary

    return [PrincipalComponents, NonNegativeFactors, WholeLibrary]
