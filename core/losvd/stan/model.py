"""Stan programs: compiled once into the user's cache, and sampled through cmdstanpy."""

import hashlib
import logging
import shutil
import subprocess
import sysconfig
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import platformdirs
from filelock import FileLock

import losvd_stan
from losvd.base.arrays import Floats
from losvd.base.errors import LosvdError, describe
from losvd.stan.install import CmdStan, find_cmdstan, suits_make

log = logging.getLogger(__name__)

_EXECUTABLE = sysconfig.get_config_var("EXE") or ""  # the suffix of programs


@dataclass(frozen=True)
class StanDraws:
    """The output of one run.

    Attributes:
        variables: (chain, draw, ...) for each of the program's variables.
        divergences: transitions that diverged, over all chains.
        max_treedepth_hits: transitions that stopped at the tree depth limit.
    """

    variables: dict[str, Floats]
    divergences: int
    max_treedepth_hits: int


@dataclass(frozen=True)
class StanModel:
    """A Stan program, which may `#include` the files of `losvd_stan`.

    Attributes:
        source: the program's text, so that it can travel to workers on other machines.
        data: values for its data block, besides those that the caller supplies.
    """

    source: str
    data: Mapping[str, Any] = field(default_factory=dict)

    @classmethod
    def from_file(cls, path: str | Path, **data: Any) -> "StanModel":
        """Read the program from a file; keyword arguments are its data."""
        return cls(Path(path).read_text(encoding="utf-8"), data)

    def compile(self) -> Path:
        """Return the executable, building it only if no process has done so before."""
        cmdstan = find_cmdstan()
        source = _expand_includes(self.source)
        key = hashlib.sha256(f"{cmdstan.path}\n{source}".encode()).hexdigest()[:16]
        executable = platformdirs.user_cache_path("losvd") / "stan" / key / f"model{_EXECUTABLE}"
        if executable.exists():
            return executable
        folder = _writable(executable.parent)
        executable = folder / executable.name
        with FileLock(folder / "lock"):
            if not executable.exists():
                log.info("Compiling a Stan model; this happens once and takes about a minute")
                (folder / "draft.stan").write_text(source, encoding="utf-8")
                _build(cmdstan, folder / "draft.stan", executable)
        return executable

    def sample(
        self,
        data: Mapping[str, Any],
        inits: Sequence[Mapping[str, Any]],
        seed: int,
        **settings: Any,
    ) -> StanDraws:
        """Run one chain for each of `inits`; `settings` are those of `CmdStanModel.sample`."""
        import cmdstanpy

        executable = self.compile()
        cmdstanpy.set_cmdstan_path(find_cmdstan().path)
        with tempfile.TemporaryDirectory() as scratch, cmdstanpy.disable_logging():
            try:
                run = cmdstanpy.CmdStanModel(exe_file=executable).sample(
                    data={**data, **self.data},
                    inits=[dict(values) for values in inits],
                    chains=len(inits),
                    seed=seed,
                    output_dir=scratch,
                    show_progress=False,
                    **{"parallel_chains": 1, **settings},
                )
            except RuntimeError as error:
                raise LosvdError(
                    f"Stan failed: {_console_tail(scratch) or describe(error)}"
                ) from error
            variables = {
                name: values.reshape(len(inits), -1, *values.shape[1:])
                for name, values in run.stan_variables().items()
            }
            return StanDraws(variables, _total(run.divergences), _total(run.max_treedepths))


def _writable(folder: Path) -> Path:
    """Return the folder or, if it is read-only, one that lasts as long as this process."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "lock").touch()
    except OSError:
        folder = Path(_process_cache().name, folder.name)
        folder.mkdir(exist_ok=True)
    return folder


@cache
def _process_cache() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix="losvd-")


def _build(cmdstan: CmdStan, program: Path, executable: Path) -> None:
    places = [program.parent, Path(tempfile.gettempdir()), Path("/tmp"), Path(cmdstan.path)]
    place = next((one for one in places if suits_make(one) and one.is_dir()), None)
    environment = cmdstan.build_environment()
    # CmdStan's toolchain for Windows has the second name.
    names = [environment.get("MAKE", "make"), "mingw32-make"]
    make = next(
        filter(None, (shutil.which(name, path=environment["PATH"]) for name in names)), None
    )
    if make is None:
        raise LosvdError("Stan needs the program make, which is missing; run `losvd install-stan`")
    with tempfile.TemporaryDirectory(dir=place) as scratch:
        target = Path(shutil.copy(program, scratch)).with_suffix(_EXECUTABLE)
        build = subprocess.run(
            [make, "-C", cmdstan.path, "STANCFLAGS=--O1", target.as_posix()],
            env=environment,
            capture_output=True,
            text=True,
        )
        if build.returncode:
            raise LosvdError(f"{program} did not compile: {' '.join(build.stderr.split())[:600]}")
        # A move between disks is not atomic, but the rename after it is.
        Path(shutil.move(target, program.with_suffix(""))).replace(executable)


def _console_tail(folder: str) -> str:
    """Return the end of the chains' console output, where Stan gives its reason."""
    consoles = [path.read_text(errors="replace") for path in Path(folder).glob("*stdout*")]
    failed = (text for text in consoles if "Elapsed Time" not in text)
    return " ".join(" ".join(next(failed, "").strip().splitlines()[-4:]).split())[-600:]


def _total(per_chain: Any) -> int:
    return int(np.sum(per_chain))


def _expand_includes(source: str) -> str:
    """Paste in the shared files, so that the cache key covers them too."""
    lines = []
    for line in source.splitlines():
        if line.lstrip().startswith("#include"):
            included = losvd_stan.DIRECTORY / line.split()[-1]
            line = _expand_includes(included.read_text(encoding="utf-8"))
        lines.append(line)
    return "\n".join(lines)
