"""The kinds of component that a plugin can supply.

A component is a frozen dataclass. Its fields are its options, which users set with
`-O NAME.FIELD=VALUE`, in a TOML table `[options.NAME]`, or with `options={NAME: {FIELD: VALUE}}`.
The first line of its docstring is what `losvd plugins` shows.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

if TYPE_CHECKING:
    from pathlib import Path

    from losvd.arrays import Floats, Ints
    from losvd.library import Basis, Library
    from losvd.spectra import Spaxels, Spectra
    from losvd.stan.model import StanModel


@dataclass(frozen=True)
class Component:
    """Anything that users choose by name.

    Attributes:
        name: what users type.
        priority: when several components would suit and the user names none, the highest wins.
            Catch-all formats are negative, so that a specific one is preferred.
    """

    name: ClassVar[str]
    priority: ClassVar[int] = 0


class Reader(Component, ABC):
    """Turns one instrument's files into `Spectra`."""

    def recognises(self, path: Path) -> bool:
        """Say, from the name or headers alone, whether the file is of this reader's kind."""
        return False

    @abstractmethod
    def read(self, path: Path) -> Spectra:
        """Read the file, leaving large arrays memory-mapped."""


class TemplateLibrary(Component, ABC):
    """Supplies template spectra, from its own data or from a path that the user gives."""

    def recognises(self, path: Path) -> bool:
        """Say whether the file or folder holds this kind of library."""
        return False

    @abstractmethod
    def load(self, path: Path | None) -> Library:
        """Load the templates. `path` is None if the user gave only this library's name."""


class Binning(Component, ABC):
    """Groups spaxels into bins."""

    def is_default_for(self, spaxels: Spaxels) -> bool:
        """Say whether to be used on these spaxels when the user names no binning."""
        return False

    @abstractmethod
    def assign(self, spaxels: Spaxels, target_snr: float) -> Ints:
        """Return (M,) bin labels, negative for unused. They are renumbered from 0, in order."""


class Reducer(Component, ABC):
    """Condenses a library into the few spectra that the fit combines."""

    @abstractmethod
    def reduce(self, templates: Floats, components: int) -> Basis:
        """Reduce (T, P) templates, each normalised to about 1, to `components` spectra or fewer."""


class Prior(Component):
    """A prior on the LOSVD. It brings a Stan model, a native sampler, or both."""

    def stan_model(self, velocity: Floats) -> StanModel | None:
        """Return the Stan program and its own data, for the (V,) velocity grid in km/s."""
        return None


class DiskModel(Component, ABC):
    """A model of a disk's velocity field."""


class Writer(Component, ABC):
    """Exports results in another format.

    Attributes:
        suffix: of the default output path; "" for a folder.
    """

    suffix: ClassVar[str] = ""

    @abstractmethod
    def write(self, result: Any, path: Path) -> None:
        """Write a `Fit` or a `RotationCurve` to `path`."""
