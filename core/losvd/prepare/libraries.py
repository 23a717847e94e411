"""Finds the template library that a user means."""

import logging
from dataclasses import replace
from pathlib import Path

import numpy as np

from losvd.api.kinds import LIBRARY
from losvd.api.registry import Registry
from losvd.base.errors import LosvdError
from losvd.data.library import Library
from losvd.prepare.zero_point import aligned

log = logging.getLogger(__name__)

GIVEN_AS_ARRAYS = "(arrays)"
"""What the setting `templates` records when a `Library` was given in place of a name."""


def load_library(request: str | None = None, registry: Registry | None = None) -> Library:
    """Load the templates for a name, a path, NAME:PATH, or the default for None.

    Their medium and velocity zero point are made those of the default ones, where they overlap.
    """
    if request == GIVEN_AS_ARRAYS:
        raise LosvdError("this fit's templates were given as arrays; give them again as templates")
    registry = registry or Registry()
    library = read_library(request, registry)
    if request is None or library.zero_point is not None:
        return library
    library = aligned(library, read_library(None, registry))
    if library.wavelengths.assumed:
        log.warning(
            "The templates do not say whether they are in air or vacuum, and cannot be compared "
            "with the default ones: taking %s. If that is wrong, velocities are off by 83 km/s; "
            "give the library's option medium, as in -O folder.medium=vacuum.",
            library.wavelengths.medium,
        )
    return library


def read_library(request: str | None, registry: Registry) -> Library:
    """Return the templates as their files state them."""
    request = request or registry.default(LIBRARY)
    name, _, location = request.partition(":")
    if name in registry.entries(LIBRARY) or not Path(request).exists():
        if name not in registry.entries(LIBRARY) and Path(request).name != request:
            raise LosvdError(f"the templates {request} do not exist; check the path")
        source, path = registry.create(LIBRARY, name), Path(location) if location else None
    elif found := registry.choose(LIBRARY, lambda candidate: candidate.recognises(Path(request))):
        source, path = found, Path(request)
    else:
        names = ", ".join(registry.entries(LIBRARY))
        raise LosvdError(
            f"no template library recognises {request}; give it as NAME:PATH, with one of: {names}"
        )
    return registry.call(LIBRARY, source.load, Library, path)


def with_patterns(library: Library, registry: Registry) -> Library:
    """Return the library with the default one's abundance patterns, unless it has its own."""
    if library.patterns is not None:
        return library
    default = load_library(None, registry)
    if default.patterns is None:
        return library
    at, known = library.wavelengths.to("air"), default.wavelengths.to("air")
    return replace(
        library, patterns=np.array([np.interp(at, known, row, 0, 0) for row in default.patterns])
    )
