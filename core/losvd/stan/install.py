"""Gets CmdStan, and finds it again in later runs."""

import json
import logging
import os
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path, PurePath

import platformdirs
from filelock import FileLock

from losvd.base.errors import LosvdError

log = logging.getLogger(__name__)

_PACKAGE = "cmdstan>=2.37"
_PRINT_ENVIRONMENT = "import json, os; print(json.dumps(dict(os.environ)))"


@dataclass(frozen=True)
class CmdStan:
    """An installation: its folder, and the variables and programs that its compilers need."""

    path: str
    variables: dict[str, str] = field(default_factory=dict)
    programs: str = ""

    def build_environment(self) -> dict[str, str]:
        """Return the environment in which to compile models."""
        search_path = os.pathsep.join(filter(None, [self.programs, os.environ.get("PATH")]))
        return {**os.environ, **self.variables, "PATH": search_path}


def suits_make(path: PurePath) -> bool:
    """Say whether `make` can build under a path: it misreads spaces and most punctuation."""
    return bool(re.fullmatch(r"[\w./+~-]+", path.as_posix().removeprefix(path.drive), re.ASCII))


def _home() -> Path:
    usual, plain = platformdirs.user_data_path("losvd"), Path.home() / ".losvd"
    # On macOS the usual folder has a space in its path.
    return usual if suits_make(usual) or usual.exists() or not suits_make(plain) else plain


def find_cmdstan() -> CmdStan:
    """Return the CmdStan that $CMDSTAN names, else the one we installed, else cmdstanpy's own."""
    record = _home() / "cmdstan.json"
    if record.exists():
        installed = CmdStan(**json.loads(record.read_text()))
        if Path(installed.path).is_dir() and os.environ.get("CMDSTAN") in (None, installed.path):
            return installed
    import cmdstanpy

    try:
        return CmdStan(cmdstanpy.cmdstan_path())
    except ValueError as error:
        raise LosvdError(
            "Stan needs CmdStan, which is missing; run `losvd install-stan`"
        ) from error


def install_cmdstan() -> CmdStan:
    """Install CmdStan for this user, unless it can be found already."""
    _home().mkdir(parents=True, exist_ok=True)
    with FileLock(_home() / "install.lock"):
        try:
            return find_cmdstan()
        except LosvdError:
            conda = next(filter(None, map(shutil.which, ["micromamba", "mamba", "conda"])), None)
            return _install_with_conda(conda) if conda else _install_with_cmdstanpy()


def _install_with_conda(conda: str) -> CmdStan:
    prefix = str(_home() / "cmdstan")
    log.info("Installing CmdStan from conda-forge into %s", prefix)
    create = [conda, "create", "-y", "-q", "-p", prefix, "--override-channels", "-c", "conda-forge"]
    show = [conda, "run", "-p", prefix, sys.executable, "-c", _PRINT_ENVIRONMENT]
    try:
        subprocess.run([*create, _PACKAGE], check=True)
        activated = json.loads(subprocess.run(show, check=True, stdout=subprocess.PIPE).stdout)
    except subprocess.CalledProcessError as error:
        raise LosvdError(f"{conda} could not install CmdStan; see its message above") from error
    variables = {
        name: value
        for name, value in activated.items()
        if name != "PATH" and value != os.environ.get(name) and not name.startswith("CONDA_BACKUP")
    }
    programs = [
        folder for folder in activated["PATH"].split(os.pathsep) if folder.startswith(prefix)
    ]
    installed = CmdStan(activated["CMDSTAN"], variables, os.pathsep.join(programs))
    (_home() / "cmdstan.json").write_text(json.dumps(vars(installed), indent=1))
    return installed


def _install_with_cmdstanpy() -> CmdStan:
    import cmdstanpy

    log.info("Downloading and building CmdStan, which needs make and a C++ compiler")
    if not cmdstanpy.install_cmdstan(cores=os.cpu_count() or 1):
        raise LosvdError("CmdStan could not be installed; install micromamba and try again")
    return find_cmdstan()
