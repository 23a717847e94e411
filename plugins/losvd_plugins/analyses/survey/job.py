"""The job that a worker receives for one target, and the outcome that it records."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import msgspec

_RECORD = "outcome.msgpack"


class Job(NamedTuple):
    """One target, ready to send.

    Attributes:
        name: as the catalogue gives it.
        listed: its input as the list gave it.
        input, folder: absolute paths of that file, and of the target's results.
        options: as they would be typed.
        warnings: the quality warnings that the list gave for it.
        further: the analyses that were asked for.
        joint: whether a field gets a joint fit.
        fingerprint: a hash of the options, the files' sizes and times, and the software versions.
    """

    name: str
    listed: str
    input: Path
    folder: Path
    options: Mapping[str, str]
    warnings: tuple[str, ...]
    further: tuple[str, ...]
    joint: bool
    fingerprint: str


@dataclass
class Outcome:
    """A target's row of the catalogue.

    Attributes:
        values: the measured values, by column name.
        declared: the unit and meaning of each value.
        doubts: warnings, any of which gives the target the status "flagged".
        notes: remarks that do not affect the status.
        failure: why it has no result at all, if so.
        is_final: false if a second try might do better.
        reports, maps: the names of the pages and the small maps in its folder.
    """

    fingerprint: str = ""
    values: dict[str, float | bool] = field(default_factory=dict)
    declared: dict[str, tuple[str, str]] = field(default_factory=dict)
    doubts: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    failure: str = ""
    is_final: bool = True
    reports: list[str] = field(default_factory=list)
    maps: list[str] = field(default_factory=list)

    @property
    def status(self) -> str:
        return "failed" if self.failure else "flagged" if self.doubts else "ok"

    @property
    def note(self) -> str:
        """The reason for its status, and then whatever else there is to know."""
        return " ".join(filter(None, dict.fromkeys([self.failure, *self.doubts, *self.notes])))

    def add(self, numbers: Mapping[str, tuple[float, str, str]], prefix: str = "") -> None:
        """Add values, each with its unit and meaning."""
        for name, (value, unit, meaning) in numbers.items():
            self.values[prefix + name], self.declared[prefix + name] = value, (unit, meaning)

    def save(self, folder: Path) -> None:
        (folder / _RECORD).write_bytes(msgspec.msgpack.encode(self, enc_hook=float))

    @classmethod
    def recorded(cls, job: Job) -> "Outcome | None":
        """Return the saved outcome, if the job is unchanged and its results are all present."""
        # A record that was truncated by an interruption fails to decode, and so is ignored.
        with suppress(OSError, msgspec.DecodeError):
            outcome = msgspec.msgpack.decode((job.folder / _RECORD).read_bytes(), type=cls)
            files = [f"{name}{end}" for name in outcome.reports for end in (".h5", ".html")]
            is_whole = outcome.is_final and all((job.folder / name).exists() for name in files)
            return outcome if is_whole and outcome.fingerprint == job.fingerprint else None
        return None
