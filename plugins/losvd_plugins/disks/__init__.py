"""The built-in disk models."""

from losvd import DiskModel, hookimpl

LOSVD_API = 1


@hookimpl
def losvd_disk_models() -> list[type[DiskModel]]:
    from .gp import GaussianProcessDisk
    from .poly import PolynomialDisk

    return [GaussianProcessDisk, PolynomialDisk]
