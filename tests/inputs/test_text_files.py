import numpy as np
import pytest
from astropy.table import Table
from hypothesis import given
from hypothesis import strategies as st

from input_files import read
from losvd import LosvdError
from losvd.data.masks import MaskedRange
from losvd.textfiles import read_mask, read_resolution, read_table, tables
from losvd.textfiles.linelist import read_lines


@pytest.fixture
def saved(tmp_path):
    def save(text, encoding="utf-8"):
        (path := tmp_path / "table.txt").write_bytes(text.encode(encoding))
        return path

    return save


@pytest.mark.parametrize(
    "text",
    [
        "4800.5 1.5 0.5\n4802 -2.25 0.25\n",
        "# my nice spectrum\n4802\t-2.25\t0.25\n\n4800.5\t1.5\t0.5  # bright\n",
        "\ufeffWavelength,Flux,Error\r\n4800.5,1.5,0.5\r\n4802,-2.25,0.25\r\n,,\r\n",
        "NGC 1234;;\n\nlambda;flux;sigma\n4800,5;1,5;0,5\n4802;\u22122,25;0,25\n",
        '"wave","flux","err"\n"4,800.5","1.5","0.5"\n"4,802","-2.25","0.25"\n',
        "# wave (nm) flux [erg / s] variance\n480.05 1.5D0 0.25\n480.2 -2.25D0 0.0625\n",
        "ivar,flux,wave_um\n4,1.5,0.48005\n16,-2.25,0.4802\n",
        "wave flux error\nnm Jy Jy\n480.05 1.5 0.5\n480.2 -2.25 0.25\n",
        ",wave,flux,error\n0,4800.5,1.5,0.5\n1,4802,-2.25,0.25\n",
        "| wave | flux | error |\n|---|---|---|\n| 4800.5 | 1.5 | 0.5 |\n| 4802 | -2.25 | 0.25 |\n",
    ],
)
def test_a_spectrum_however_it_was_saved(saved, text):
    spectra = read(saved(text), "text")
    np.testing.assert_allclose(spectra.wavelengths.values, [4800.5, 4802])
    np.testing.assert_allclose([spectra.flux[0], spectra.error[0]], [[1.5, -2.25], [0.5, 0.25]])
    assert spectra.wavelengths.assumed


def test_a_spectrum_can_state_its_medium_resolution_and_redshift(saved, tmp_path):
    meta = {"medium": "vacuum", "FWHM": 2.5, "redshift": 0.01}
    table = Table({"WAVE": [480.0, 480.1], "FLUX": [1, 2]}, units={"WAVE": "nm"}, meta=meta)
    table.write(ecsv := tmp_path / "spectrum.ecsv")
    plain = saved("# fwhm = 2.5\n# redshift: 0.01\nwave_vac flux\n4800 1\n4801 2\n")
    for spectra in (read(ecsv, "text"), read(plain, "text")):
        assert spectra.wavelengths.values == pytest.approx([4800, 4801])
        assert (spectra.wavelengths.medium, spectra.fwhm, spectra.redshift) == ("vacuum", 2.5, 0.01)
        assert spectra.error is None


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no rows of numbers"),
        ("4800;1,234\n4801;2,345\n", "line 1: the comma in '1,234'"),
        ("4800;1,5\n4801;2.5\n", "one decimal mark"),
        ("4800 1 1\n4801 1\n4802 1 1\n", "line 2 has 2 values"),
        ("4800 1\n4801 1 1\n4802 1\n", "line 2 has more values"),
        ("wave,flux\n48o0,1\n4801,1\n4802,1\n", "line 2: '48o0'"),
        ("wave,flux\n#REF!,1\n4801,1\n4802,1\n", "line 2: '#REF!'"),
        ("wave,flux,error\n4800,1,\n4801,1,\n", "'error' is empty"),
        ("4800 1\n4800 2\n", "occurs twice"),
        ("480 1\n481 2\n", "give -O text.unit="),
        ("4800 1 1 1\n4801 1 1 1\n", "4 unnamed columns"),
        ("wave flux weight\n4800 1 1\n4801 1 1\n", "whether weight holds errors"),
    ],
)
def test_an_ambiguous_spectrum_names_the_cause(saved, text, cause):
    with pytest.raises(LosvdError, match=cause):
        read(saved(text), "text")


def test_other_encodings(saved):
    assert read_table(saved("# Ångström\nx y\n1 2\n", "cp1252"))["y"][0] == 2
    with pytest.raises(LosvdError, match=r"save it as .* UTF-8"):
        read_table(saved("x y\n1 2\n", "utf-16"))


@given(
    rows=st.lists(st.tuples(*[st.floats(-1e30, 1e30)] * 3), min_size=1, max_size=5),
    style=st.sampled_from([(",", "."), (" ", "."), ("\t", "."), (";", ","), ("\t", ",")]),
    header=st.booleans(),
)
def test_numbers_survive_any_delimiter(tmp_path_factory, rows, style, header):
    delimiter, mark = style
    lines = [delimiter.join(f"{value:.16e}".replace(".", mark) for value in row) for row in rows]
    path = tmp_path_factory.getbasetemp() / "numbers.txt"
    path.write_text("\n".join([delimiter.join("XYV")] * header + lines))
    table = read_table(path)
    assert [tuple(row) for row in table] == rows
    assert table.meta["header"] == header
    assert table.colnames == (["x", "y", "v"] if header else ["col1", "col2", "col3"])


@pytest.mark.parametrize(
    "text",
    [
        "# Lambda  Width  Name\n4861.0 20.0 H beta line\n#4959 9 off\n5577.0 10.0 SKY\n",
        "# Emission lines to mask\n4861 20\n5577 10 sky\n",
        "# Lambda [Angst.]  Width [Angst.]  Comment\n4861 20 Hb\n5577 10 sky\n",
        "4851 4871 Hb\n5572 5582 sky\n",
        "Low;High;Frame\n4851,0;4871,0;rest\n5572,0;5582,0;observed\n",
        "label,centre (nm),width\nHb,486.1,2\nskyline,557.7,1\n",
        "low,high,sky\n4851,4871,0\n5572,5582,1\n",
    ],
)
def test_a_mask_however_it_was_saved(saved, text):
    mask = [MaskedRange(round(m.low, 6), round(m.high, 6), m.sky) for m in read_mask(saved(text))]
    assert mask == [MaskedRange(4851, 4871), MaskedRange(5572, 5582, sky=True)]


def test_a_mask_in_vacuum_is_converted(saved):
    (masked,) = read_mask(saved("wave_vac width\n5008.24 2\n"))
    assert (masked.low, masked.high) == pytest.approx((5005.84, 5007.84), abs=0.01)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("4861 20\n5572 5582\n", "mixes widths and upper limits"),
        ("low high\n4871 4851\n", "row 1 .* not a range"),
        ("low,high\n,4871\n5572,5582\n5600,5610\n", "row 1 .* not a range"),
        ("this that\n4851 4871\n", "name them centre and width"),
    ],
)
def test_an_ambiguous_mask_names_the_cause(saved, text, cause):
    with pytest.raises(LosvdError, match=cause):
        read_mask(saved(text))


@pytest.mark.parametrize(
    "text",
    [
        "Lambda FWHM\n5000 2.5\n6000 3\n",
        "# from arcs\n# Lambda FWHM VDISP\n5000 2.5 60\n6000 3 60\n",
        "6000 3\n5000 2.5\n",
        "wavelength [nm],R\n500,2000\n600,2000\n",
    ],
)
def test_a_resolution_table_however_it_was_saved(saved, text):
    np.testing.assert_allclose(read_resolution(saved(text)), [[5000, 6000], [2.5, 3]])


@pytest.mark.parametrize(
    "text",
    [
        "5000 2000\n6000 2100\n",
        "# wave sigma\n5000 1\n6000 1\n",
        "# wave sigma_inst\n5000 1\n6000 1\n",
        "# wave fwhm_kms\n5000 30\n6000 30\n",
        "5000 0\n6000 2\n",
    ],
)
def test_other_measures_of_resolution_are_not_taken_for_a_fwhm(saved, text):
    with pytest.raises(LosvdError, match=r"(?i)fwhm"):
        read_resolution(saved(text))


def test_a_resolution_table_with_an_infinite_wavelength_is_refused(tmp_path):
    (path := tmp_path / "lsf.txt").write_text("wavelength fwhm\n4000 2.8\n5000 2.7\ninf 2.6\n")
    with pytest.raises(LosvdError):
        read_resolution(path)


@pytest.mark.parametrize("head", ["", "A title\n# fwhm = 2\nWave [nm]|flux\n", "# wave|flux\n"])
@pytest.mark.parametrize("delimiter", [",", " ", "\t", ";"])
@pytest.mark.parametrize(
    "last",
    ["900|-nan", "900|1D2", "900|1 # bright", "900|1,5", "900|#N/A", "900", "900|1|2", "x|1"],
)
def test_a_long_table_is_read_as_a_short_one_is(saved, monkeypatch, head, delimiter, last):
    def outcome():
        try:
            table = read_table(path)
        except LosvdError as error:
            return str(error)
        return table.pformat(show_dtype=True), dict(table.meta)

    rows = "".join(f"{500 + row}|{row / 8}\n" for row in range(20))
    path = saved((head + rows + last).replace("|", delimiter))
    short = outcome()
    monkeypatch.setattr(tables, "_HEAD", 10)
    assert outcome() == short
    assert (tables._read_long_plain(path.read_text().splitlines()) is None) == ("nan" not in last)


@pytest.mark.parametrize("medium", ["vacuum", "Vacuum", "vac"])
def test_a_line_list_in_vacuum_is_converted(saved, medium):
    (line,) = read_lines(saved(f"# medium = {medium}\nname,wavelength\nOIII,5008.24\n"))
    assert line.wavelengths == pytest.approx([5006.84], abs=0.01)


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("strength\nOIII,4958.91,0.335\n,5006.84,1", "row 2 has no name"),
        ("strength\nOIII,4958.91,0.335\noiii.,5006.84,1", "nearly one name"),
        ("strength\nHb,4861.33,1\nHa,,1\nHg,4340.46,1", "row 2 has no wavelength"),
        ("ratio\nOIII,4958.91,0.335\nOIII,5006.84,1", "column strength"),
    ],
)
def test_an_ambiguous_line_list_names_the_cause(saved, rows, cause):
    with pytest.raises(LosvdError, match=cause):
        read_lines(saved(f"name,wavelength,{rows}\n"))
