"""The software versions that results record."""

import platform
from collections.abc import Iterable
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version

_RECORDED_PACKAGES = (
    "losvd",
    "numpy",
    "scipy",
    "numba",
    "astropy",
    "scikit-learn",
    "h5py",
    "cmdstanpy",
)


def software_versions(others: Iterable[str] = ()) -> dict[str, str]:
    """Return the versions of Python and of the packages installed that can change a result."""
    versions = {"python": platform.python_version()}
    for package in (*_RECORDED_PACKAGES, *sorted(others)):
        with suppress(PackageNotFoundError):
            versions[package] = version(package)
    return versions
