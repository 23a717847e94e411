"""What the HDF5 files of all kinds of results share: their version, schema and checksums."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib.resources.abc import Traversable
from pathlib import Path
from typing import Any

import h5py
import msgspec
import numpy as np

from losvd.base.errors import LosvdError, describe
from losvd.data.schema import Schema

FORMAT_VERSION = 2


class DamagedFile(LosvdError):
    """A results file that cannot be read to its end."""


@contextmanager
def create_file(path: Path, kind: str, schema: Schema) -> Iterator[h5py.File]:
    """Yield a new results file."""
    # Through a Python file, a full disk is an OSError rather than a crash inside HDF5.
    # From HDF5 1.10's layout on, the file's own structure has checksums.
    with path.open("w+b") as stream, h5py.File(stream, "w", libver=("v110", "v110")) as file:
        file.attrs.update(kind=kind, format_version=FORMAT_VERSION)
        store(file, "schema", np.array([msgspec.json.encode(schema)]))
        yield file


def store(group: h5py.Group, name: str, values: Any) -> h5py.Dataset:
    """Write an array, compressed; zlib's checksum also shows up any later damage."""
    values = np.asarray(values)
    if values.dtype.kind == "U":
        # Unlike text of varying length, this is compressed too.
        encoded = np.char.encode(values, "utf-8", "backslashreplace")
        values = encoded.astype(h5py.string_dtype(length=encoded.itemsize))
    packing = {"compression": "gzip", "compression_opts": 1} if values.ndim and values.size else {}
    return group.create_dataset(name, data=values, **packing)


def read_array(dataset: h5py.Dataset) -> Any:
    """Return the array that `store` wrote."""
    if h5py.check_string_dtype(dataset.dtype) is None:
        return dataset[()]
    return np.array(dataset.asstr()[()], dtype=str)


@contextmanager
def open_results(path: Path) -> Iterator[h5py.File]:
    """Yield a results file for reading. If reading it fails, the error calls it damaged."""
    if not path.is_file():
        raise LosvdError(f"{path} does not exist; check the path")
    try:
        file = h5py.File(path)
    except OSError as error:
        raise DamagedFile(
            f"{path} is not a whole HDF5 file; give a results file of losvd ({describe(error)})"
        ) from error
    try:
        with file:
            if "format_version" not in file.attrs or "kind" not in file.attrs:
                raise LosvdError(f"{path} was not written by losvd; give one of its results files")
            if file.attrs["format_version"] > FORMAT_VERSION:
                raise LosvdError(f"{path} was written by a newer losvd; upgrade to read it")
            yield file
    except (
        OSError,
        LookupError,
        RuntimeError,
        TypeError,
        ValueError,
        msgspec.DecodeError,
    ) as error:
        raise DamagedFile(
            f"{path} is damaged or incomplete; restore it from a copy, or make it again "
            f"({describe(error)})"
        ) from error


def members(group: h5py.Group) -> list[str]:
    """Return the names in a group, in order."""
    # Sorting a damaged group crashes HDF5 before 2.0, while this pass raises an error.
    group.id.links.iterate(lambda name: None, order=h5py.h5.ITER_NATIVE)
    return list(group)


def read_schema(file: h5py.File, format1: Traversable | None = None) -> Schema:
    """Return the schema that a file carries. Format 1 carried none; its JSON is in `format1`."""
    if file.attrs["format_version"] > 1 or format1 is None:
        return msgspec.json.decode(bytes(file["schema"][0]), type=Schema)
    return msgspec.json.decode(format1.read_bytes(), type=Schema)


def results_kind(path: Path) -> str | None:
    """Return the kind of a results file, and None for any other file."""
    try:
        with open_results(path) as file:
            return str(file.attrs["kind"])
    except LosvdError:
        return None
