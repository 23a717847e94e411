import ast
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np
import pytest

import losvd
from losvd import registry, testing

ROOT = Path(__file__).resolve().parents[1]
BUILT_IN = losvd.Registry()
HEAD = "import losvd\nLOSVD_API = 1\n"


def announcing(hook, body, name="Mine"):
    return f"{HEAD}{textwrap.dedent(body)}\n@losvd.hookimpl\ndef {hook}():\n    return [{name}]\n"


def reader(name="mine", read="return 3", recognises="return False"):
    body = f"""
        class Mine(losvd.Reader):
            name = "{name}"
            def recognises(self, path): {recognises}
            def read(self, path): {read}
    """
    return announcing("losvd_readers", body)


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Make a module of this source look like the installed package `outsider`."""

    def installed(source):
        site = tmp_path / "site"
        (site / "outsider-2.0.dist-info").mkdir(parents=True)
        (site / "outsider-2.0.dist-info/METADATA").write_text("Name: outsider\nVersion: 2.0\n")
        (site / "outsider-2.0.dist-info/entry_points.txt").write_text("[losvd]\nmine = outsider\n")
        (site / "outsider.py").write_text(source)
        monkeypatch.syspath_prepend(site)

    yield installed
    sys.modules.pop("outsider", None)


def test_the_core_imports_no_built_in_plugin():
    for path in (ROOT / "core").rglob("*.py*"):
        if path.suffix in (".py", ".pyi"):
            nodes = ast.walk(ast.parse(path.read_text()))
            imports = [ast.unparse(n) for n in nodes if isinstance(n, ast.Import | ast.ImportFrom)]
            assert not [line for line in imports if "losvd_plugins" in line], path
    script = """if True:
        import importlib, pkgutil, sys, losvd
        for module in pkgutil.walk_packages(losvd.__path__, "losvd."):
            if not module.name.endswith("__main__"):
                importlib.import_module(module.name)
        print("losvd.pipeline.run" in sys.modules, "losvd_plugins" in sys.modules)
    """
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == [
        "True",
        "False",
    ]


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "losvd", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "demo" in done.stdout
    assert "numpy" not in done.stderr


def test_components_are_listed_with_their_package_and_options(cli):
    listing = cli("plugins")
    for name in ("muse", "miuscat", "voronoi", "pca", "mixture", "gp", "ecsv"):
        assert f"  {name:12} [losvd " in listing
    assert "-O mixture.gaussians=5" in listing
    assert "Not loaded" not in listing


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        ("import no_such_module", "No module named 'no_such_module'"),
        ("raise SystemExit(3)", "SystemExit"),
        (reader().replace("API = 1", "API = 2"), "LOSVD_API = 2"),
        (reader().replace("losvd_readers", "losvd_reader"), "did you mean 'losvd_readers'"),
        (reader().replace("@losvd.hookimpl", ""), "lacks the @losvd.hookimpl"),
        (reader().replace("losvd_readers()", "losvd_readers(extra)"), "extra"),
        (reader("rows"), "'rows' is already used by losvd"),
        (reader().replace("def read", "def load"), "lacks read"),
        (announcing("losvd_readers", "", "3"), "not a subclass of losvd.Reader"),
        (announcing("losvd_readers", "", "1 / 0"), "ZeroDivisionError"),
    ],
)
def test_a_broken_plugin_is_named_and_breaks_nothing_else(cli, install, source, reason):
    install(source)
    problem = cli("plugins").splitlines()[-1]
    assert "outsider 2.0" in problem
    assert reason in problem
    cli("simulate")
    assert "1 of 1 bins fitted" in cli("run", "simulated.fits", "--prior", "rw")
    assert reason in cli("run", "simulated.fits", "--reader", "mine", fails=True)


@pytest.mark.parametrize(
    ("read", "reason"),
    [
        ("return 3", "returned int, not Spectra"),
        ("return {}[path]", "KeyError"),
        ("return losvd.Spectra(losvd.Wavelengths([1, 2, 3], 'air'), [[1, 2]])", "must have shape"),
    ],
)
def test_malformed_data_name_their_plugin(cli, install, read, reason):
    install(reader(read=read, recognises="raise ValueError('clumsy')"))
    cli("simulate")
    message = cli("run", "simulated.fits", "--reader", "mine", fails=True)
    assert "reader mine (outsider 2.0)" in message
    assert reason in message
    assert "clumsy" in cli("run", "simulated.fits", "--prior", "rw")


def test_a_prior_that_draws_nonsense_is_named(cli, tmp_path):
    body = """
        from losvd_plugins.priors.smoothing import RandomWalk
        class Mine(RandomWalk):
            name = "mine"
            def native_chain(self, likelihood, rng):
                chain = super().native_chain(likelihood, rng)
                honest = chain.advance
                chain.advance = lambda *n: (new := honest(*n))._replace(losvd=2 * new.losvd)
                return chain
    """
    (tmp_path / "mine.py").write_text(announcing("losvd_priors", body))
    cli("simulate")
    message = cli("run", "simulated.fits", "--plugin", "mine.py", "--prior", "mine", fails=True)
    assert "prior mine gave LOSVDs" in message
    assert "missing.py" in cli("plugins", "--plugin", "missing.py", fails=True)


def built_in(kind):
    return pytest.mark.parametrize("name", list(BUILT_IN.entries(kind)))


@pytest.mark.parametrize(
    ("kind", "name"), [(kind, name) for kind in registry.KINDS for name in BUILT_IN.entries(kind)]
)
def test_every_built_in_is_a_proper_component(kind, name):
    testing.check_component(BUILT_IN.create(kind, name))


@built_in(registry.PRIOR)
def test_prior_contract(name):
    testing.check_prior(BUILT_IN.create(registry.PRIOR, name), "native")


@built_in(registry.REDUCER)
def test_reducer_contract(name):
    testing.check_reducer(BUILT_IN.create(registry.REDUCER, name))


@pytest.mark.slow
@built_in(registry.DISK_MODEL)
def test_disk_model_contract(name):
    testing.check_disk_model(BUILT_IN.create(registry.DISK_MODEL, name))


@built_in(registry.WRITER)
def test_writer_contract(name):
    testing.check_writer(BUILT_IN.create(registry.WRITER, name))


@built_in(registry.BINNING)
def test_binning_contract(name, tmp_path):
    np.save(tmp_path / "map.npy", np.arange(400).reshape(20, 20) // 100)
    options = {"map": {"file": str(tmp_path / "map.npy")}, "apertures": {"radii": "3,8"}}
    testing.check_binning(BUILT_IN.create(registry.BINNING, name, **options.get(name, {})))


def test_the_contracts_catch_a_broken_component():
    class Forgetful(losvd.Writer):
        """Writes nothing."""

        name = "forgetful"

        def write(self, result, path):
            pass

    class Undeclared(Forgetful):
        """Has an option, but is no dataclass."""

        level: int = 1

    with pytest.raises(AssertionError, match="nothing was written"):
        testing.check_writer(Forgetful())
    with pytest.raises(AssertionError, match="frozen dataclass"):
        testing.check_component(Undeclared())
