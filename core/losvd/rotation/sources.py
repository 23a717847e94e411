"""Gets a velocity field from whatever the user gives: a file, a fit, or arrays."""

from __future__ import annotations

import logging
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from losvd import storage
from losvd.errors import LosvdError
from losvd.registry import FIELD_READER, Registry
from losvd.rotation.field import VelocityField

if TYPE_CHECKING:
    from losvd.results import Fit

log = logging.getLogger(__name__)


def read_field(
    source: str | Path | Fit | VelocityField,
    registry: Registry,
    reader: str | None = None,
    keep_flags: Collection[str] = (),
) -> VelocityField:
    """Return the velocity field of a source, named after its file if it has no other name."""
    if isinstance(source, VelocityField):
        return source
    path = Path(source)
    if not path.is_file():
        raise LosvdError(f"{path} is not a file; check the path")
    if reader is None:
        chosen = registry.choose(FIELD_READER, lambda candidate: candidate.recognises(path))
    else:
        chosen = registry.create(FIELD_READER, reader)
    if chosen is None:
        raise LosvdError(f"no reader recognises {path}; name one with --reader")
    field = registry.call(FIELD_READER, chosen.read, VelocityField, path)
    return replace(field, name=field.name or path.name)
