"""Arrays with one row per bin, which take memory only for the rows that are used."""

from collections.abc import Callable, Iterator
from math import prod
from typing import Any, cast

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from numpy.typing import DTypeLike, NDArray

from losvd.base.arrays import Ints

_MOST_UNUSED_VALUES = 2**20


def is_mostly_unused(shape: tuple[int, ...], used: int) -> bool:
    """Say whether a (B, ...) array of which `used` rows matter is worth holding as `BinRows`."""
    return 2 * used < shape[0] and (shape[0] - used) * prod(shape[1:]) > _MOST_UNUSED_VALUES


class BinRows(NDArrayOperatorsMixin):
    """A read-only (B, ...) array that reads or computes its rows when they are indexed.

    Any other use, such as arithmetic or `np.asarray`, builds the whole array.

    Args:
        read: returns the (n, ...) rows of (n,) bin numbers.
    """

    def __init__(
        self, shape: tuple[int, ...], dtype: DTypeLike, read: Callable[[Ints], NDArray[Any]]
    ) -> None:
        self.shape, self.ndim, self.size = shape, len(shape), prod(shape)
        self.dtype = np.dtype(dtype)
        self._read = read

    def __len__(self) -> int:
        return self.shape[0]

    def __iter__(self) -> Iterator[Any]:
        return (self[number] for number in range(len(self)))

    def __getitem__(self, index: Any) -> Any:
        first, *rest = index if isinstance(index, tuple) else (index,)
        if first is None or first is Ellipsis or np.ndim(first) > 1:
            return np.asarray(self)[index]
        numbers = np.arange(len(self))[first]
        if numbers.ndim == 0:
            return self._read(numbers[None])[0, *rest]
        if not (rest and all(isinstance(part, int | slice) for part in rest)):
            return np.asarray(self)[index] if rest else self._read(numbers)
        blocks = np.array_split(numbers, 1 + self.size // _MOST_UNUSED_VALUES)
        return np.concatenate([self._read(block)[:, *rest].copy() for block in blocks])

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        return np.asarray(self._read(np.arange(len(self))), dtype)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        if any(isinstance(output, BinRows) for output in options.get("out", ())):
            return NotImplemented
        arrays = (np.asarray(given) if isinstance(given, BinRows) else given for given in inputs)
        return getattr(ufunc, method)(*arrays, **options)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not hasattr(np.ndarray, name):
            raise AttributeError(name)
        return getattr(np.asarray(self), name)

    def __repr__(self) -> str:
        return f"<BinRows of shape {self.shape}; np.asarray makes it an array>"


class _Held:
    """Returns rows from the few that are stored, and the fill value for all others."""

    def __init__(self, rows: NDArray[Any], numbers: Ints, count: int, fill: float) -> None:
        self._rows = np.concatenate([rows, np.full((1, *rows.shape[1:]), fill, rows.dtype)])
        self._place = np.full(count, -1)
        self._place[numbers] = np.arange(len(numbers))

    def __call__(self, numbers: Ints) -> NDArray[Any]:
        return self._rows[self._place[numbers]]


def spread_rows(rows: NDArray[Any], numbers: Ints, count: int, fill: float) -> NDArray[Any]:
    """Return (count, ...) with (n, ...) `rows` at the ascending `numbers`, and `fill` elsewhere."""
    shape = (count, *rows.shape[1:])
    if len(numbers) == count:
        return rows
    if is_mostly_unused(shape, len(numbers)):
        return cast(NDArray[Any], BinRows(shape, rows.dtype, _Held(rows, numbers, count, fill)))
    whole = np.full(shape, fill, rows.dtype)
    whole[numbers] = rows
    return whole
