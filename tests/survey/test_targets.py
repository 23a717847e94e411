"""Lists of targets as people save them, and their cells as options of the commands."""

from pathlib import Path

import pytest
from astropy import units
from astropy.io import fits
from astropy.table import MaskedColumn, Table

import losvd
from losvd import Target
from losvd_plugins.analyses.survey.planning import as_typed, plan_jobs
from losvd_plugins.analyses.survey.steps import Steps

EXPECTED = [
    Target("a/cube.fits", "007", {"redshift": "0.02", "radius": "7.5"}),
    Target("b/my cube.fits", "", {"radius": "4"}),
]
SAVED = {
    "plain": "input,name,redshift,radius\na/cube.fits,007,0.02,7.5\nb/my cube.fits,,,4\n",
    "european": "\ufeffMy input list\r\n\r\nInput;Name;z;Radius [arcsec]\r\n"
    "a/cube.fits;007;0,02;7,5\r\n;;;\r\nb/my cube.fits;;;4\r\n",
    "remarks": 'input,name,redshift,,radius\na/cube.fits,007,0.02,"two\nlines",7.5\n'
    'b/my cube.fits,,,3" away,4\n',
    "notes": "input,name,redshift,,radius\na/cube.fits,007,0.02,a new file from May,7.5\n"
    "# no input yet for the next\nb/my cube.fits,,,check the path please,4\n",
    "tabs": "file\tname\tredshift\tradius\na/cube.fits\t007\t0.02\t7.5\nb/my cube.fits\t\tNaN\t4\n",
    "spaces": "# input name redshift radius\na/cube.fits 007 2e-2 7.50\n"
    '# not this one\n"b/my cube.fits" - - 4\n',
}


def read(path):
    reader = losvd.Registry().reader_for(losvd.TARGET_LIST, path, None)
    return losvd.check_target_list(reader, path)


@pytest.mark.parametrize("form", SAVED)
def test_text_tables_however_they_are_saved(form, tmp_path):
    (tmp_path / "targets.txt").write_text(SAVED[form], encoding="utf-8", newline="")
    assert read(tmp_path / "targets.txt") == EXPECTED


@pytest.mark.parametrize(
    "footer",
    [
        "Total,,,11.5",
        ",Summe,,11.5",
        ",,,11.5",
        "2,,0.02,5.75",
        ",,,\nMean,,#DIV/0!,5.75\nChecked in May.,,,",
        "A long remark " * 30,
    ],
    ids=lambda footer: footer[:12],
)
def test_totals_and_remarks_below_the_list_are_left_out(footer, tmp_path, caplog):
    (tmp_path / "targets.csv").write_text(f"{SAVED['plain']}{footer}\n")
    assert read(tmp_path / "targets.csv") == EXPECTED
    assert "names no file, so it is left out" in caplog.text


@pytest.mark.parametrize(
    "inputs",
    [
        ["a.fits", "", "b.fits"],
        ["a.fits", "present"],
        ["present", "absent"],
        ["absent", "also absent"],
    ],
)
def test_a_row_that_may_be_a_target_is_no_footer(inputs, tmp_path):
    (tmp_path / "present").touch()
    (tmp_path / "targets.csv").write_text("input,pa\n" + "".join(f"{one},5\n" for one in inputs))
    assert [one.input for one in read(tmp_path / "targets.csv")] == inputs


def test_the_unit_of_a_column_for_one_command_is_converted(tmp_path):
    (tmp_path / "targets.csv").write_text(
        "input,measure.radius [arcmin],rotcurve.pa [rad],mass [kg]\nx.fits,0.125,1 0.1,3\n"
    )
    (target,) = read(tmp_path / "targets.csv")
    assert float(target.options["measure.radius"]) == pytest.approx(7.5)
    angles = list(map(float, target.options["rotcurve.pa"].split()))
    assert angles == pytest.approx([57.296, 5.7296], rel=1e-4) and target.options["mass"] == "3"


@pytest.mark.parametrize("name", ["targets.ecsv", "targets.fits"])
def test_typed_tables_with_units_and_masks(name, tmp_path):
    table = Table({"INPUT": [one.input for one in EXPECTED], "name": ["007", ""]})
    table["redshift"] = MaskedColumn([0.02, 9], mask=[False, True])
    table["radius"] = [0.125, 0.25] * units.arcmin
    table.write(tmp_path / name)
    found = read(tmp_path / name)
    assert [one[:2] for one in found] == [one[:2] for one in EXPECTED]
    assert [float(one.options["radius"]) for one in found] == pytest.approx([7.5, 15])
    assert [one.options.get("redshift") for one in found] == ["0.02", None]


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("galaxy,redshift\nx.fits,0.1\n", "no column named 'input'"),
        ("input,radius\nx.fits,7,5\n", "line 2 has 3 cells"),
        ("input name radius\nx.fits 7\n", "line 2 has 2 cells"),
        ("input,radius [kpc]\nx.fits,7\n", "is in kpc"),
        ("input,rotcurve.distance [km/s]\nx.fits,7\n", "give it in Mpc"),
        ("input,radius [arcmin]\nx.fits,large\n", "'large' is not a number"),
        ("input,redshfit\nx.fits,0.1\n", "did you mean 'redshift'"),
        ('input,name\nx.fits,"NGC 1\ny.fits,NGC 2\n', "line 2 is never closed"),
        ("input,radius\n", "names no file"),
    ],
)
def test_ambiguous_tables_are_refused_before_any_work(text, complaint, cli):
    Path("targets.csv").write_text(text)
    assert complaint in cli("survey", "targets.csv", "-o", "out", fails=True)
    assert not Path("out").exists()


def test_drpall_gives_the_apertures_and_finds_the_cubes(tmp_path):
    table = Table(
        {"plateifu": ["8485-1901", "7443-12701", "9000-101"], "drp3qual": [0, 2**30 + 64, 1]}
    )
    table["nsa_z"], table["z"] = [0.0407, -9999, -9999], [0.0407, 0.02, -9999]
    table["nsa_elpetro_th50_r"], table["nsa_elpetro_ba"] = [1.33, 5, -9999], [0.875, 0.5, -9999]
    table["nsa_elpetro_phi"] = [154.5, 0, -9999]
    fits.HDUList([fits.PrimaryHDU(), fits.BinTableHDU(table, name="MANGA")]).writeto(
        tmp_path / "all.fits"
    )
    (tmp_path / "8485/stack").mkdir(parents=True)
    (tmp_path / "8485/stack/manga-8485-1901-LOGCUBE.fits.gz").touch()
    good, critical, unknown = read(tmp_path / "all.fits")
    options = {"redshift": "0.0407", "radius": "1.33", "ellipticity": "0.125", "pa": "154.5"}
    assert good == Target("8485/stack/manga-8485-1901-LOGCUBE.fits.gz", "8485-1901", options)
    assert critical.options["redshift"] == "0.02" and "critical" in critical.warnings[0]
    assert unknown.options == {} and unknown.warnings == ()


def test_cells_go_to_the_commands_that_have_such_an_option():
    steps = Steps(["rotcurve"])
    cells = {"pa": "30", "rotcurve.pa": "30 5", "inclination": "60, 3", "redshift": "-0.001"}
    cells |= {"window": as_typed("window", [(4000, 5000), (5100, 5500)]), "clip": "no"}
    cells |= {"gas": "mask", "options": as_typed("options", {"gp": {"length": 2}})}
    assert steps.keywords("measure", cells) == {"pa": 30}
    assert steps.keywords("run", cells) == {
        "redshift": -0.001,
        "window": ((4000, 5000), (5100, 5500)),
        "clip": False,
        "gas": "mask",
        "options": {"gp": {"length": "2"}},
    }
    assert steps.keywords("joint", cells)["redshift"] == -0.001
    assert steps.words("rotcurve", cells) == ["--inclination", "60", "3", "--pa", "30", "5"]
    with pytest.raises(losvd.LosvdError, match="--radius"):
        steps.keywords("measure", {"radius": "large"})


def test_a_targets_folder_is_its_own_and_depends_on_no_other_row(tmp_path):
    targets = [
        Target("a/x.fits.gz", "", {}),
        Target("b/x.fits", "", {}),
        Target("c", "../../up", {}),
    ]

    def planned(listed):
        return plan_jobs(listed, tmp_path, tmp_path / "out", Steps(), {}, True)

    jobs = planned([*targets, targets[0]])
    assert [job.name for job in jobs] == ["x", "x", "../../up", "x"]
    assert len({job.folder for job in jobs}) == 4
    assert {job.folder.resolve().parent for job in jobs} == {tmp_path / "out/targets"}
    assert planned(targets[::-1]) == jobs[2::-1]
