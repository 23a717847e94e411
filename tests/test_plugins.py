import subprocess
import sys
import textwrap
from pathlib import Path
from types import SimpleNamespace

import h5py
import numpy as np
import pytest

import losvd
from input_files import CUBE, binned, field, write
from losvd import registry, testing
from losvd_plugins.analyses.rotation.sources import read_field

BUILT_IN = losvd.Registry()
HEAD = "import losvd\nLOSVD_API = 1\n"


def plugin_source(hook, body, name="Mine"):
    return f"{HEAD}{textwrap.dedent(body)}\n@losvd.hookimpl\ndef {hook}():\n    return [{name}]\n"


def reader(name="mine", read="return 3", recognises="return False"):
    body = f"""
        class Mine(losvd.Reader):
            name = "{name}"
            def recognises(self, path): {recognises}
            def read(self, path): {read}
    """
    return plugin_source("losvd_readers", body)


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


@pytest.mark.slow
def test_importing_the_whole_core_loads_no_built_in_plugin():
    script = """if True:
        import importlib, pkgutil, sys, losvd
        for module in pkgutil.walk_packages(losvd.__path__, "losvd."):
            if not module.name.endswith("__main__"):
                importlib.import_module(module.name)
        print("losvd.pipeline.run" in sys.modules, "losvd_plugins" in sys.modules)
    """
    printed = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert printed.split() == ["True", "False"]


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "losvd", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "demo" in done.stdout
    assert "numpy" not in done.stderr


def test_components_are_listed_with_their_package_and_options(cli):
    listing = cli("plugins")
    for name in ("muse", "miuscat", "voronoi", "pca", "mixture", "gp", "ecsv"):
        assert f"  {name:12} [losvd " in listing
    assert "-O mixture.gaussians=4" in listing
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
        (plugin_source("losvd_readers", "", "3"), "not a subclass of losvd.Reader"),
        (plugin_source("losvd_readers", "", "1 / 0"), "ZeroDivisionError"),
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


def test_a_prior_whose_losvds_are_not_normalised_is_named(cli, tmp_path):
    body = """
        from losvd_plugins.priors.smoothing import RandomWalk
        class Mine(RandomWalk):
            name = "mine"
            def native_chain(self, likelihood, rng):
                chain = super().native_chain(likelihood, rng)
                original = chain.advance
                chain.advance = lambda *n: 2 * original(*n)
                return chain
    """
    (tmp_path / "mine.py").write_text(plugin_source("losvd_priors", body))
    cli("simulate")
    message = cli("run", "simulated.fits", "--plugin", "mine.py", "--prior", "mine", fails=True)
    assert "prior mine gave LOSVDs" in message
    assert "missing.py" in cli("plugins", "--plugin", "missing.py", fails=True)


MARKED = """
    class Mine(losvd.Reader):
        name = "mine"
        def read(self, path): pass
    @losvd.hookimpl({marks})
    def {function}():
        {body}
"""


@pytest.mark.parametrize(
    ("marks", "function", "body", "readers"),
    [
        ("specname='losvd_readers'", "more", "return [Mine]", {"rows", "mine"}),
        ("optionalhook=True", "losvd_readers", "return [Mine]", {"rows", "mine"}),
        ("optionalhook=True", "losvd_hook_of_the_future", "return [Mine]", {"rows"}),
        ("trylast=True", "losvd_readers", "return [Mine]", {"rows", "mine"}),
        ("", "losvd_readers", "return None", {"rows"}),
        ("wrapper=True", "losvd_readers", "return [*(yield), [Mine]]", {"rows", "mine"}),
        ("wrapper=True", "losvd_readers", "yield; return [[Mine]]", {"mine"}),
    ],
)
def test_hooks_may_be_marked_as_pluggy_allows(install, marks, function, body, readers):
    install(HEAD + textwrap.dedent(MARKED).format(marks=marks, function=function, body=body))
    found = losvd.Registry()
    assert {"rows", "mine"} & set(found.entries(registry.READER)) == readers
    assert found.problems == []


@pytest.mark.parametrize(("priority", "chosen"), [(0, "mine"), (-1, "muse"), (-30, "muse")])
def test_a_third_party_reader_wins_at_equal_priority(install, tmp_path, priority, chosen):
    install(reader(recognises="return True") + f"Mine.priority = {priority}\n")
    cube = np.ones((60, 2, 3))
    path = write(tmp_path / "c.fits", None, {"INSTRUME": "MUSE"}, DATA=(cube, CUBE), STAT=cube)
    assert losvd.Registry().reader_for(registry.READER, path, None).name == chosen


def test_a_third_party_binning_can_be_the_default(install):
    body = """
        class Mine(losvd.Binning):
            name = "mine"
            def is_default_for(self, spaxels): return True
            def assign(self, spaxels, target_snr): return (spaxels.x > 0).astype(int)
    """
    install(plugin_source("losvd_binnings", body))
    assert binned(field(np.full((6, 6), 30.0))).binning == "mine"


ONLY_STAN = """
    from losvd_plugins.priors.smoothing import RandomWalk
    class Mine(RandomWalk):
        name = "mine"
        def stan_model(self, velocity):
            model = super().stan_model(velocity)
            return losvd.StanModel(model.source + "// mine", model.data)
"""


def test_a_subclass_that_changes_one_sampler_does_not_inherit_the_other():
    rw = BUILT_IN.entries(registry.PRIOR)["rw"].component
    poly = BUILT_IN.entries(registry.DISK_MODEL)["poly"].component
    for parent, native in ((rw, "native_chain"), (poly, "log_likelihood")):
        for overridden, samplers in (
            ([], ["native", "stan"]),
            (["stan_model"], ["stan"]),
            ([native], ["native"]),
            ([native, "stan_model"], ["native", "stan"]),
        ):
            child = type("Child", (parent,), dict.fromkeys(overridden, lambda *_: None))
            assert child().samplers() == samplers


@pytest.mark.stan
def test_a_subclass_that_changes_only_the_stan_model_is_sampled_in_stan(cli, install, monkeypatch):
    def refuse(self, *_, **__):
        raise RuntimeError(f"ran {self.source[-7:]}")

    install(plugin_source("losvd_priors", ONLY_STAN))
    monkeypatch.setattr(losvd.StanModel, "compile", lambda self: None)
    monkeypatch.setattr(losvd.StanModel, "sample", refuse)
    cli("simulate")
    assert "ran // mine" in cli("run", "simulated.fits", "--prior", "mine", fails=True)


FIELD_IN_HDF5 = """
    import h5py
    class Mine(losvd.FieldReader):
        name = "mine"
        def recognises(self, path):
            return h5py.is_hdf5(path)
        def read(self, path):
            with h5py.File(path) as file:
                return losvd.VelocityField(*file["field"][:], error=4.0)
"""


@pytest.mark.parametrize("named", [None, "mine"])
def test_a_field_reader_may_read_h5_files(install, tmp_path, named):
    install(plugin_source("losvd_field_readers", FIELD_IN_HDF5))
    with h5py.File(tmp_path / "field.h5", "w") as file:
        file["field"] = np.arange(30.0).reshape(3, 10)
    found = read_field(tmp_path / "field.h5", losvd.Registry(), named)
    assert found.v.tolist() == list(range(20, 30))


@pytest.mark.parametrize(
    "method",
    [
        "def scales(self, data): raise KeyError('clumsy')",
        "def log_likelihood(self, *_): raise KeyError('clumsy')",
        "def log_likelihood(self, *_): return None",
        "def draw(self, *_): raise KeyError('clumsy')",
        "def __init__(self): raise KeyError('clumsy')",
    ],
)
def test_a_disk_model_that_fails_is_named(cli, install, method):
    body = f"""
        from losvd_plugins.analyses.rotation.disks.poly import PolynomialDisk
        class Mine(PolynomialDisk):
            name = "mine"
            {method}
    """
    install(plugin_source("losvd_disk_models", body))
    x, y = np.random.default_rng(0).uniform(-10, 10, (2, 40))
    v = 100 * x / np.sqrt(x**2 + 4 * y**2 + 9) + np.sin(x * y)
    np.savetxt("disk.txt", np.column_stack([x, y, v]), header="x y v")
    message = cli("rotcurve", "disk.txt", "--model", "mine", fails=True).splitlines()[-1]
    assert "disk model mine" in message
    assert ("clumsy" if "clumsy" in method else "NoneType") in message


def test_a_writers_options_are_options_of_the_command(cli, tmp_path):
    body = """
        import dataclasses
        @dataclasses.dataclass(frozen=True)
        class Mine(losvd.Writer):
            '''Writes its options.

            Attributes:
                line_width: in characters.
            '''
            name, suffix = "mine", ".txt"
            line_width: int = 1
            header: bool = True
            output: str = "own"
            def write(self, result, path): path.write_text(repr(self))
    """
    (tmp_path / "mine.py").write_text(plugin_source("losvd_writers", body))
    results = Path(__file__).parent / "data/format1.h5"
    command = ["export", "--line-width", 7, results, "--no-header", "--plugin", "mine.py"]
    cli(*command, "--writer", "MINE", "--output", "out.txt")
    assert Path("out.txt").read_text() == "Mine(line_width=7, header=False, output='own')"
    assert "mine: in characters" in cli("export", "--plugin", "mine.py", "--help")
    assert "unknown option of writer ecsv" in cli(*command, "--writer", "ecsv", fails=True)
    assert "mine.line_width" in cli(*command, "--writer=mine", "--line-width=wide", fails=True)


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


def test_line_list_contract():
    testing.check_line_list(BUILT_IN.create(registry.LINE_LIST, "optical"))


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


@pytest.mark.parametrize(("shift", "scatter"), [(25, 12), (0, 12), (12, 3)])
def test_the_contract_catches_a_prior_that_is_biased_or_vague(shift, scatter):
    class Sloppy(BUILT_IN.entries(registry.PRIOR)["gh"].component):
        """Moves each draw along the grid."""

        def native_chain(self, likelihood, rng):
            chain, at = super().native_chain(likelihood, rng), likelihood.velocity

            def advance(draws, thin):
                original = chain.advance(draws, thin)
                offsets = rng.normal(shift, scatter, (draws, 1))
                moved = np.array([*map(np.interp, at - offsets, [at] * draws, original)])
                return moved / moved.sum(axis=1, keepdims=True)

            return SimpleNamespace(advance=advance)

    with pytest.raises(AssertionError, match="native: v = "):
        testing.check_prior(Sloppy())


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
