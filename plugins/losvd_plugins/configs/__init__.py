"""Other programs' configuration files."""

from losvd import ConfigFormat, hookimpl

LOSVD_API = 1


@hookimpl
def losvd_config_formats() -> list[type[ConfigFormat]]:
    from .properties import Properties

    return [Properties]
