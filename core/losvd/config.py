"""Reads a run's settings from a TOML file."""

import tomllib
from pathlib import Path
from typing import Any

from losvd.errors import LosvdError


def read_config(path: Path) -> dict[str, Any]:
    """Return the file's settings, with `inputs` and `output` if it names them.

    Files that it names are looked for beside it, so that it works from any folder.
    """
    try:
        values = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise LosvdError(f"{path} is not valid TOML in UTF-8: {error}") from error
    values = {name.lower().replace("-", "_"): value for name, value in values.items()}

    def beside(value: Any) -> Any:
        if isinstance(value, list):
            return [beside(item) for item in value]
        found = isinstance(value, str) and (path.parent / value).exists()
        return str(path.parent / value) if found else value

    for name in values.keys() & {"inputs", "mask", "fwhm", "templates", "plugins"}:
        values[name] = beside(values[name])
    return values
