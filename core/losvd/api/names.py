"""Finds the Python names that analyses add, such as their functions, on first use."""

import sys
from collections.abc import Iterator
from contextlib import suppress
from importlib import import_module
from types import ModuleType
from typing import Any

from losvd.api.kinds import ANALYSIS
from losvd.api.registry import Registry


def _namespaces(registry: Registry) -> Iterator[ModuleType]:
    for entry in registry.entries(ANALYSIS).values():
        # A broken plugin must not hide the others' names; its own command reports the error.
        with suppress(Exception):
            yield import_module(entry.component.namespace or entry.component.__module__)


def analysis_names() -> list[str]:
    """Return every name that the installed analyses add to `losvd`."""
    return [name for module in _namespaces(Registry()) for name in getattr(module, "__all__", ())]


def analysis_attribute(module_name: str, name: str) -> Any:
    """Return the object that an analysis exports under this name, and cache it in the module."""
    problems: list[str] = []
    if not name.startswith("_"):
        registry = Registry()
        problems = registry.problems
        for namespace in _namespaces(registry):
            if name in getattr(namespace, "__all__", ()):
                setattr(sys.modules[module_name], name, getattr(namespace, name))
                return getattr(namespace, name)
    missing = f"module {module_name!r} has no attribute {name!r}"
    raise AttributeError("; ".join([missing, *problems]))
