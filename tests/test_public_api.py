"""docs/api.md is the public API, and the plugins in this repository use nothing else."""

import ast
import importlib
import inspect
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
SECTIONS = re.split(r"^## `(.*)`$", (ROOT / "docs/api.md").read_text(), flags=re.MULTILINE)[1:]
PUBLIC = {
    module: set(re.findall(r"`(\w+)`", text))
    for module, text in zip(SECTIONS[::2], SECTIONS[1::2], strict=True)
}
NAMES = {f"{module}.{name}" for module, names in PUBLIC.items() for name in names}


def private_uses(source):
    """Return the dotted names in the core that a module uses, though they are not public."""
    nodes, used, bound = list(ast.walk(ast.parse(source))), set(), {}
    for node in nodes:
        if isinstance(node, ast.Import):
            used |= {alias.name for alias in node.names}
            for alias in node.names:
                first = alias.name.partition(".")[0]
                bound[alias.asname or first] = alias.name if alias.asname else first
        elif isinstance(node, ast.ImportFrom) and not node.level:
            imported = {a.asname or a.name: f"{node.module}.{a.name}" for a in node.names}
            used |= set(imported.values())
            bound |= imported
    inner = {node.value for node in nodes if isinstance(node, ast.Attribute)}
    for node in set(nodes) - inner:
        if isinstance(node, ast.Attribute):
            first, _, rest = re.match(r"[\w.]*", ast.unparse(node))[0].partition(".")
            used |= {f"{bound[first]}.{rest}"} if first in bound else set()
    return {
        dotted
        for dotted in used - PUBLIC.keys()
        if re.match(r"losvd(_stan)?\.", dotted)
        and not any(f"{dotted}.".startswith(f"{name}.") for name in NAMES)
    }


@pytest.mark.parametrize("folder", ["plugins", "contrib"])
def test_plugins_use_only_the_public_api(folder):
    found = {path: private_uses(path.read_text()) for path in (ROOT / folder).rglob("*.py")}
    assert len(found) > 5
    assert {path: names for path, names in found.items() if names} == {}


@pytest.mark.parametrize(
    "source",
    [
        "from losvd.base.arrays import Floats",
        "from losvd import pipeline",
        "import losvd.model.grid",
        "import losvd as l; l.pipeline.run.plan()",
        "def later():\n from losvd import fitsio; fitsio.files.peek()",
    ],
)
def test_private_uses_are_seen(source):
    assert private_uses(source)


@pytest.mark.parametrize("name", PUBLIC)
def test_the_page_lists_what_each_module_offers(name):
    module = importlib.import_module(name)
    assert [listed for listed in PUBLIC[name] if not hasattr(module, listed)] == []
    if hasattr(module, "__path__") and name != "losvd_stan":
        offered = getattr(module, "__all__", [n for n in vars(module) if not n.startswith("_")])
        assert {n for n in offered if not inspect.ismodule(getattr(module, n))} == PUBLIC[name]


def test_the_core_names_no_component():
    # Other built-in names, such as "text" and "map", are ordinary words too.
    names = "sami|califa|sdss|manga|muse|sauron|atlas3d|miuscat|miles|mastar|xsl|ppxf|voronoi"
    names += "|vorbin|powerbin|nmf|bspline|gp|poly|dynamite|bayes-losvd|netcdf|html"
    for path in (ROOT / "core").rglob("*.py"):
        assert not re.findall(rf"\b(?:{names})\b", path.read_text(), re.IGNORECASE), path
