"""The cost of fitting a long window, and of using every template without reduction.

python benchmarks/problem_size.py
"""

import tempfile
from pathlib import Path

import losvd
from measuring import cpu_seconds, run_losvd

COUNT = 30


def seconds_per_spectrum(pixels: int, prior: str) -> float:
    """Time the whole fit, with the preparation of the templates, on pixels of 1.25 A at rest."""
    low = 4750 if pixels < 1000 else 3800
    instrument = losvd.Spectrograph(low, low + 1.25 * pixels)
    spectra = losvd.simulate_spectra(
        sigma=150, count=COUNT, instrument=instrument, redshift=0
    ).spectra
    settings = {"window": (instrument.low, instrument.high), "prior": prior, "jobs": 1}
    losvd.fit(spectra, bins=[0], **settings)
    start = cpu_seconds()
    losvd.fit(spectra, **settings)
    return (cpu_seconds() - start) / COUNT


def main(folder: Path) -> None:
    for prior in ("rw", "mixture"):
        short, long = (seconds_per_spectrum(pixels, prior) for pixels in (600, 4000))
        print(
            f"{prior}: 600 pixels {short:.3f} s, 4000 pixels {long:.3f} s, ratio {long / short:.2f}"
        )
    losvd.simulate_spectra().save(folder / "one.fits")
    cost = run_losvd("run", folder / "one.fits", "-o", folder / "one.h5", "--reducer", "none")
    flags = losvd.load(folder / "one.h5").table["flags"][0]
    print(f"--reducer none: {cost.wall:.1f} s, {cost.peak_memory:.2f} GB, flags: {flags}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
