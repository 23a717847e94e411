"""The `.properties` files of BAYES-LOSVD."""

import logging
from pathlib import Path
from typing import Any

import msgspec

from losvd import ConfigFormat, LosvdError
from losvd.textfiles import read_toml

log = logging.getLogger(__name__)

# For each instrument of BAYES-LOSVD: the reader to use, and the LSF file that BAYES-LOSVD ships.
_INSTRUMENTS = {
    "MUSE-WFM": ("muse", "MUSE-WFM.lsf"),
    "MUSE-WFM_2D": ("rows", "MUSE-WFM.lsf"),
    "SAURON_E3D": ("sauron", "SAURON_E3D.lsf"),
    "SAURON_2D": ("rows", "SAURON_E3D.lsf"),
    "CALIFA-V500": ("califa", "CALIFA-V500.lsf"),
    "CALIFA-V1200": ("califa", "CALIFA-V1200.lsf"),
    "SAMI-BLUE": ("sami", "SAMI-BLUE.lsf"),
    "SAMI-RED": ("sami", "SAMI-RED.lsf"),
    "MANGA": ("manga", "MANGA.lsf"),
}
# BAYES-LOSVD overwrites the first for each cube that it reads; the second has the wrong FWHM.
_UNRELIABLE_LSFS = ("MANGA.lsf", "SAMI-RED.lsf")
_MILES_MODELS = ("MILES_SSP", "EMILES_SSP")


class _Run(msgspec.Struct):
    filename: str
    instrument: str
    redshift: float | None = None
    lmin: float | None = None
    lmax: float | None = None
    vmax: float | None = None
    velscale: float | None = None
    snr: float | None = None
    snr_min: float | None = None
    porder: int | None = None
    template_lib: str | None = None
    npca: int | None = None
    mask_file: str | None = None


class Properties(ConfigFormat):
    """A BAYES-LOSVD configuration, in which each table is one run."""

    name = "properties"

    def recognises(self, path: Path) -> bool:
        return any(_is_run(table) for table in read_toml(path).values())

    def run_names(self, path: Path) -> list[str]:
        tables = read_toml(path)
        for name in (name for name, table in tables.items() if not isinstance(table, dict)):
            raise LosvdError(f"{name} in {path} belongs to no run; move it under a [run name]")
        return list(tables)

    def settings(self, path: Path, run_name: str) -> dict[str, Any]:
        table, folder = read_toml(path)[run_name], path.parent
        try:
            run = msgspec.convert(table, _Run, strict=False)
        except msgspec.ValidationError as error:
            raise LosvdError(f"run {run_name}: {str(error).replace('$.', '')}; mend it") from error
        if (run.lmin is None) != (run.lmax is None):
            raise LosvdError(f"run {run_name} has only one of lmin and lmax; give both")
        if unused := sorted(table.keys() - set(_Run.__struct_fields__)):
            log.warning("Run %s: ignoring %s.", run_name, ", ".join(unused))

        unbinned = run.snr is not None and run.snr <= 0
        settings: dict[str, Any] = {
            "inputs": str(_locate(run.filename, folder / ".." / "data", folder)),
            "redshift": run.redshift,
            "window": None if run.lmin is None else (run.lmin, run.lmax),
            "vmax": run.vmax,
            "velscale": run.velscale,
            "binning": "none" if unbinned else None,
            "snr": None if unbinned else run.snr,
            "min_snr": run.snr_min,
            "continuum": None if run.porder is None else "additive",
            "degree": run.porder,
            "reducer": "none" if run.npca == 0 else None,
            "components": run.npca or None,
            "options": {},
        }
        if run.mask_file is not None:
            unmasked = run.mask_file.lower() == "none"
            settings["mask"] = "none" if unmasked else str(_locate(run.mask_file, folder))
        _add_instrument(settings, run.instrument, folder)
        if run.template_lib is not None:
            _add_templates(settings, run.template_lib, folder)
        return {name: value for name, value in settings.items() if value is not None}


def _is_run(table: Any) -> bool:
    return isinstance(table, dict) and bool({"filename", "instrument"} & table.keys())


def _locate(name: str, *folders: Path) -> Path:
    """Return the file in the first folder that has it, else where BAYES-LOSVD would look."""
    places = [folder / name for folder in folders]
    return next((place for place in places if place.exists()), places[0]).resolve()


def _add_instrument(settings: dict[str, Any], instrument: str, folder: Path) -> None:
    listing = folder / "instruments.properties"
    listed = read_toml(listing).get(instrument, {}) if listing.is_file() else {}
    reader, lsf_name = _INSTRUMENTS.get(instrument.upper(), (None, ""))
    if listed.get("read_file") == "FITS2D.py":
        reader = "rows"
    if reader is None:
        log.warning("Instrument %s has no counterpart; the reader is detected instead.", instrument)
    settings["reader"] = reader
    if reader == "rows":
        settings["options"]["rows"] = {"transposed": True}

    lsf = folder / "instruments" / listed.get("lsf_file", lsf_name)
    # A file that the user has listed must not be passed over, even if it is missing.
    if lsf.name not in _UNRELIABLE_LSFS and ("lsf_file" in listed or lsf.is_file()):
        settings["fwhm"] = str(lsf)


def _add_templates(settings: dict[str, Any], library: str, folder: Path) -> None:
    templates = _locate(library, folder / ".." / "templates", folder)
    if not templates.exists() and library in _MILES_MODELS:
        log.warning(
            "There is no folder %s; unless --templates says otherwise, the built-in MIUSCAT "
            "models, which hold the MILES ones, stand in.",
            templates,
        )
        settings["templates"] = "miuscat"
        return
    settings["templates"] = str(templates)
    lsf = folder / "instruments" / f"{library}.lsf"
    if lsf.is_file():
        settings["options"]["folder"] = {"fwhm": str(lsf)}
