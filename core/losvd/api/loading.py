"""Imports plugin modules, and asks them through pluggy what they announce."""

import importlib.util
import sys
from collections.abc import Iterable, Sequence
from importlib.metadata import entry_points
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Any

import pluggy

from losvd.api import hookspecs
from losvd.api.components import blaming
from losvd.base.errors import LosvdError, describe, unknown_name


class Plugins:
    """Every installed plugin, and the single-file plugins in `files`.

    Attributes:
        problems: one line for each plugin that could not be used.
        entry_points: the entry points of all installed packages, kept since listing them is slow.
        own_package: the name and version of the package that holds the built-ins.
    """

    def __init__(self, files: Iterable[str | Path]) -> None:
        self.problems: list[str] = []
        self.entry_points = entry_points()
        self.own_package = ""
        self._packages: dict[Any, str] = {}
        self._files: dict[Any, Path] = {}
        self._manager = pluggy.PluginManager("losvd")
        self._manager.add_hookspecs(hookspecs)

        # Our own distribution goes first, so that no other package can take a built-in's name.
        points = self.entry_points.select(group="losvd")
        # Each access to a distribution's metadata parses its file anew.
        metadata = {dist: dist.metadata for dist in {point.dist for point in points} if dist}
        installed = [(point, metadata[point.dist]) for point in points if point.dist]
        installed.sort(key=lambda pair: (pair[1]["Name"] != "losvd", pair[1]["Name"], pair[0].name))
        for point, distribution in installed:
            package = f"{distribution['Name']} {distribution['Version']}"
            if distribution["Name"] == "losvd":
                self.own_package = package
            try:
                self._register(point.load(), package)
            except (Exception, SystemExit) as error:
                self.problems.append(f"plugin {package} ({point.value}): {describe(error)}")
        for path in map(Path, files):
            with blaming(f"plugin {path}"):
                module = _import_file(path)
                self._register(module, path.name)
                self._files[module] = path

    def register_hooks(self, hooks: Sequence[str]) -> bool:
        """Register the hooks, including those of analyses, and refuse plugins that misspell one.

        Returns whether any plugin was refused.
        """
        refused = False
        for hook in hooks:
            if not hasattr(hookspecs, hook):
                specification = hookspecs.hookspec(lambda: None)
                namespace: Any = SimpleNamespace(**{hook: specification})
                self._manager.add_hookspecs(namespace)
        for module, package in list(self._packages.items()):
            if (fault := self._fault_in_hooks(module, hooks)) is None:
                continue
            if module in self._files:
                raise LosvdError(f"plugin {self._files[module]}: {fault}")
            self.problems.append(f"plugin {package} ({module.__name__}): {fault}")
            self._manager.unregister(module)
            refused = True
        return refused

    def announced(self, hook: str) -> list[tuple[Any, str]]:
        """Return the components that a hook announces, each with its package, built-ins first."""
        implementations = getattr(self._manager.hook, hook).get_hookimpls()
        implementations.sort(key=lambda found: list(self._packages).index(found.plugin))
        wrappers = [found for found in implementations if found.wrapper or found.hookwrapper]
        announced: list[tuple[Any, str]] = []
        broken = []
        # Call them one by one, so that a failure can be attributed and affects no other plugin.
        for found in (plain for plain in implementations if plain not in wrappers):
            package = self._packages[found.plugin]
            try:
                announced += [(item, package) for item in found.function() or ()]
            except (Exception, SystemExit) as error:
                self.problems.append(f"plugin {package}: {hook}: {describe(error)}")
                broken.append(found.plugin)
        if not wrappers:
            return announced
        package = " or ".join(self._packages[found.plugin] for found in wrappers)
        try:
            lists = self._manager.subset_hook_caller(hook, broken)()
            wrapped = [item for items in lists for item in items]
        except (Exception, SystemExit) as error:
            self.problems.append(f"plugin {package}: {hook}: {describe(error)}")
            return announced
        before = [item for item, _ in announced]
        kept = [(item, origin) for item, origin in announced if item in wrapped]
        return kept + [(item, package) for item in wrapped if item not in before]

    def _register(self, module: ModuleType, package: str) -> None:
        version = getattr(module, "LOSVD_API", None)
        if version != hookspecs.API_VERSION:
            raise LosvdError(
                f"it states LOSVD_API = {version}, but this losvd has plugin API "
                f"{hookspecs.API_VERSION}; update the plugin or losvd"
            )
        self._manager.register(module)
        self._packages[module] = package

    def _fault_in_hooks(self, module: ModuleType, hooks: Sequence[str]) -> str | None:
        for attribute in dir(module):
            marks = self._manager.parse_hookimpl_opts(module, attribute)
            if marks is None and attribute in hooks:
                return f"{attribute} lacks the @losvd.hookimpl decorator"
            if marks is not None and not marks.get("optionalhook"):
                hook = marks.get("specname") or attribute
                if hook not in hooks:
                    return str(unknown_name("hook", hook, hooks))
        return None


def _import_file(path: Path) -> ModuleType:
    import hashlib

    import cloudpickle

    name = f"losvd_plugin_{hashlib.sha256(path.read_bytes()).hexdigest()[:12]}"
    spec = importlib.util.spec_from_file_location(name, path)
    if spec is None or spec.loader is None:
        raise LosvdError("a plugin file must end in .py")
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    # Worker processes cannot import this module, so its classes are pickled by value.
    cloudpickle.register_pickle_by_value(module)
    return module
