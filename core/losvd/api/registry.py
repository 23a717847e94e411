"""Hands out the plugins' components by name. A broken plugin breaks nothing else."""

import dataclasses
import inspect
from collections.abc import Callable, Iterable, Mapping
from contextlib import AbstractContextManager
from operator import methodcaller
from pathlib import Path
from typing import Any, Generic, get_type_hints

from losvd.api import components
from losvd.api.kinds import ANALYSIS, CORE_KINDS, C, Kind
from losvd.api.loading import Plugins
from losvd.base.errors import LosvdError, describe, unknown_name

Options = Mapping[str, Mapping[str, Any]]
"""Component options: {component name: {option: value}}."""


@dataclasses.dataclass(frozen=True)
class Entry(Generic[C]):
    """A component class and the package, with its version, that announced it."""

    component: type[C]
    package: str


class Registry:
    """The components of every installed plugin, and of any single-file plugins.

    Args:
        files: Python files to load as plugins.
        options: the options to give components when they are created.

    Attributes:
        kinds: the core's kinds of component, and those that the analyses bring.
        problems: one line for each plugin or component that could not be used.
        dependencies: the packages that the components created so far rely on.
    """

    def __init__(self, files: Iterable[str | Path] = (), options: Options | None = None) -> None:
        self._plugins = Plugins(files)
        self._options = options or {}
        self._entries: dict[str, dict[str, Entry[Any]]] = {}
        self.problems, self.entry_points = self._plugins.problems, self._plugins.entry_points
        self.dependencies: set[str] = set()
        self.kinds = (*CORE_KINDS, *self._kinds_of_analyses())
        if self._plugins.register_hooks([kind.hook for kind in self.kinds]):
            # A plugin that was refused just now may have announced analyses.
            self._entries.clear()
        self._check_option_owners()

    def entries(self, kind: Kind[C]) -> dict[str, Entry[C]]:
        """Return the components of one kind, by name. Their modules are imported on first use."""
        if kind.hook not in self._entries:
            found = self._entries[kind.hook] = {}
            for component, package in self._plugins.announced(kind.hook):
                if fault := _fault_in(component, kind, found):
                    self.problems.append(f"plugin {package}: {fault}")
                else:
                    found[component.name] = Entry(component, package)
        return self._entries[kind.hook]

    def own_name(self, kind: Kind[C], typed: str) -> str:
        """Return the name that `typed` stands for: itself, or a name or an alias in any case."""
        entries = self.entries(kind)
        spellings = [(name, name) for name in entries] + [
            (alias, name)
            for name, entry in entries.items()
            for alias in vars(entry.component).get("aliases", ())
        ]
        matches = [name for spelling, name in spellings if spelling.lower() == typed.lower()]
        if not matches:
            message = "; ".join([str(unknown_name(kind.label, typed, entries)), *self.problems])
            raise LosvdError(message)
        return typed if typed in entries else matches[0]

    def create(self, kind: Kind[C], name: str, **overrides: Any) -> C:
        """Return the named component, with the user's options and any `overrides` applied."""
        name = self.own_name(kind, name)
        component = self.entries(kind)[name].component
        self.dependencies.update(component.dependencies)
        options = {**self._options.get(name, {}), **overrides}
        known = [field.name for field in dataclasses.fields(component)]
        for option, value in options.items():
            if option not in known:
                raise unknown_name(f"option of {kind.label} {name}:", option, known)
            import msgspec

            # Converting the whole class at once would leave a cache on it that cannot be pickled.
            hint = get_type_hints(component, include_extras=True)[option]
            try:
                options[option] = msgspec.convert(value, hint, strict=False)
            except msgspec.ValidationError as error:
                raise LosvdError(f"bad option {name}.{option}: {error}") from error
        with components.blaming(f"bad options for {kind.label} {name}"):
            return component(**options)

    def default(self, kind: Kind[C]) -> str:
        """Return the name of the component of highest priority."""
        entries = self.entries(kind)
        if not entries:
            raise LosvdError("; ".join([f"no {kind.label} is installed", *self.problems]))
        return max(entries, key=lambda name: entries[name].component.priority)

    def choose(self, kind: Kind[C], suits: Callable[[C], bool]) -> C | None:
        """Return the component that `suits` accepts, or None; see `Component.priority`."""
        entries = self.entries(kind)

        def rank(name: str) -> tuple[bool, int, bool]:
            priority = entries[name].component.priority
            is_outsider = entries[name].package != self._plugins.own_package
            return is_outsider and priority >= 0, priority, is_outsider

        for name in sorted(entries, key=rank, reverse=True):
            try:
                candidate = self.create(kind, name)
                if suits(candidate):
                    return candidate
            except Exception as error:
                if name in self._options and isinstance(error, LosvdError):
                    raise
                package = entries[name].package
                self.problems.append(f"plugin {package}: {kind.label} {name}: {describe(error)}")
        return None

    def reader_for(self, kind: Kind[C], path: Path, name: str | None) -> C:
        """Return the named reader of this kind or, without a name, the one that knows the file."""
        if not path.is_file():
            raise LosvdError(f"{path} is not a file; check the path")
        if name is not None:
            return self.create(kind, name)
        if found := self.choose(kind, methodcaller("recognises", path)):
            return found
        remedy = f"name one with --reader: {', '.join(self.entries(kind))}"
        raise LosvdError("; ".join([f"no reader recognises {path}", remedy, *self.problems]))

    def call(
        self, kind: Kind[C], method: Callable[..., Any], returns: type, *arguments: Any
    ) -> Any:
        """Call a component's bound method, naming the plugin if it crashes or returns nonsense."""
        name = method.__self__.name  # type: ignore[attr-defined]
        with self.blaming(kind, name):
            result = method(*arguments)
            if not isinstance(result, returns):
                got = type(result).__name__
                raise LosvdError(f"it returned {got}, not {returns.__name__}; tell its author")
        return result

    def blaming(self, kind: Kind[C], name: str) -> AbstractContextManager[None]:
        """Turn whatever is raised in the block into one line that names a component's package."""
        return components.blaming(f"{kind.label} {name} ({self.entries(kind)[name].package})")

    def _kinds_of_analyses(self) -> list[Kind[Any]]:
        kinds: list[Kind[Any]] = []
        for name, entry in self.entries(ANALYSIS).items():
            try:
                kinds += entry.component.kinds()
            except Exception as error:
                self.problems.append(f"plugin {entry.package}: analysis {name}: {describe(error)}")
        return kinds

    def _check_option_owners(self) -> None:
        for name in self._options:
            if not any(name in self.entries(kind) for kind in self.kinds):
                known = {known for kind in self.kinds for known in self.entries(kind)}
                raise unknown_name("component in the options:", name, known)


def _fault_in(component: Any, kind: Kind[Any], taken: Mapping[str, Entry[Any]]) -> str | None:
    """Return why an announced component cannot be used, if it cannot."""
    if not (inspect.isclass(component) and issubclass(component, kind.base)):
        return f"{component!r} is not a subclass of losvd.{kind.base.__name__}"
    name = getattr(component, "name", None)
    if not isinstance(name, str):
        return f"{component.__name__} has no name"
    if inspect.isabstract(component):
        missing = sorted(vars(component)["__abstractmethods__"])
        return f"{kind.label} {name} lacks {', '.join(missing)}"
    if name in taken:
        return f"the {kind.label} name {name!r} is already used by {taken[name].package}"
    return None
