"""The five findings of Falcon-Barroso & Martig 2021, with its model, on simulated spectra.

python benchmarks/paper_findings.py docs/figures

Prints the tables of docs/paper.md and saves its figures. Numbers are means over 20 noise
realisations; figures show the first.
"""

import sys
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import losvd

PAPER = {
    "window": (4800, 5500), "vmax": 700, "velscale": 50, "components": 5, "degree": 5,
    "continuum": "additive", "mask": "none", "clip": False, "jobs": 1,
    "gas": "mask", "systematics": False,
}  # fmt: skip
INSTRUMENT = losvd.Spectrograph(pixel=0.87, fwhm=2.6)
COUNT = 20
SHAPES = {
    "Gaussian": [(1, 0, 150)],
    "double": [(0.5, -130, 75), (0.5, 130, 75)],
    "skewed": [(0.6, 50, 90), (0.4, -80, 170)],
    "faint companion": [(0.9, -200, 110), (0.1, 500, 60)],
}
PRIORS = ("sp", "rw", "ar1", "ar2", "ar3", "bspline3", "bspline4")


@dataclass
class Trial:
    """A fit of simulated spectra, with their true LOSVDs."""

    fit: losvd.Fit
    truth: np.ndarray  # (B, V)
    true_std: float

    @classmethod
    def run(cls, simulation: losvd.Simulation, **settings) -> "Trial":
        fit = losvd.fit(simulation.spectra, **PAPER | settings)
        return cls(fit, simulation.losvd_on(fit.velocity), simulation.truth["std"][0])

    def misplaced(self) -> float:
        """The fraction of the light that is put at the wrong velocity."""
        return 0.5 * abs(self.fit.losvd_mean - self.truth).sum(axis=1).mean()

    @property
    def bright(self) -> np.ndarray:
        """(B, V) true where the true LOSVD is over 5% of its peak."""
        return self.truth > 0.05 * self.truth.max()

    def inside_band(self) -> float:
        """The fraction of the `bright` velocities at which the 1-99% band contains the truth."""
        low, high = self.fit.losvd_quantiles[:, 1], self.fit.losvd_quantiles[:, 5]
        return ((low <= self.truth) & (self.truth <= high))[self.bright].mean()

    def band_width(self) -> float:
        return np.diff(self.fit.losvd_hdi68, axis=1)[:, 0][self.bright].mean()

    def separated(self) -> float:
        """How often the posterior mean dips by 10% between peaks on either side of zero."""
        velocity, found = self.fit.velocity, 0
        for mean in self.fit.losvd_mean:
            left = np.argmax(np.where((velocity < 0) & (velocity > -300), mean, 0))
            right = np.argmax(np.where((velocity > 0) & (velocity < 300), mean, 0))
            found += mean[left : right + 1].min() < 0.9 * min(mean[left], mean[right])
        return found / len(self.truth)

    def companion_seen(self) -> float:
        """How often the light at 400-600 km/s exceeds that at 100-300 by 3 sigma."""
        velocity = self.fit.velocity
        contrast = 1.0 * (abs(velocity - 500) <= 100) - (abs(velocity - 200) <= 100)
        error = np.sqrt(contrast @ self.fit.losvd_covariance @ contrast)
        return np.mean(self.fit.losvd_mean @ contrast > 3 * error)

    def chi2(self) -> float:
        return np.mean(self.fit.table["chi2"])

    def std_bias(self) -> float:
        return np.mean(self.fit.table["std"]) / self.true_std - 1


def simulate(shape: str, snr: float = 50, age: float = 10) -> losvd.Simulation:
    return losvd.simulate_spectra(
        SHAPES[shape], snr=snr, age=age, count=COUNT, instrument=INSTRUMENT
    )


def present(path: Path, trials: dict[str, dict[str, Trial]], **measures: str) -> None:
    """Draw a grid of {row: {column: trial}}, and print a table for each `Trial` method named."""
    columns = list(next(iter(trials.values())))
    figure = Figure((2.3 * len(columns) + 0.5, 1.7 * len(trials) + 0.6), layout="constrained")
    grid = figure.subplots(len(trials), len(columns), sharex=True, sharey=True, squeeze=False)
    for row, (label, by_column) in zip(grid, trials.items(), strict=True):
        row[0].set_ylabel(label)
        for axes, trial in zip(row, by_column.values(), strict=True):
            velocity = trial.fit.velocity
            per_100 = 100 / (velocity[1] - velocity[0])
            quantiles = trial.fit.losvd_quantiles[0] * per_100
            for low, high in ((1, 5), (2, 4)):
                axes.fill_between(
                    velocity, quantiles[low], quantiles[high], color="C0", alpha=0.25, lw=0
                )
            axes.plot(velocity, trial.fit.losvd_mean[0] * per_100, color="C0")
            axes.plot(velocity, trial.truth[0] * per_100, color="C3", lw=1)
    for axes, title in zip(grid[0], columns, strict=True):
        axes.set_title(title, fontsize="medium")
    figure.supxlabel("Velocity (km/s)", fontsize="medium")
    figure.supylabel("Light per 100 km/s", fontsize="medium")
    figure.savefig(path, dpi=80)

    for measure, style in measures.items():
        print(f"\n| {measure} | {' | '.join(columns)} |\n" + "|---" * (len(columns) + 1) + "|")
        for label, by_column in trials.items():
            cells = [format(getattr(trial, measure)(), style) for trial in by_column.values()]
            print(f"| {label} | {' | '.join(cells)} |", flush=True)


def counter_rotating_spaxel(distance: float) -> losvd.Simulation:
    """Return copies at S/N 100 of a major-axis spaxel of two equal, counter-rotating disks."""
    disks = {"counter_rotating": 0.5, "v_rot": 150, "sigma": 60, "pa": 0, "inclination": 80}
    cube = losvd.simulate_cube(15, snr=1e6, instrument=INSTRUMENT, **disks)
    spaxel = np.argmin(np.hypot(cube.spectra.x, cube.spectra.y - distance))
    clean = cube.spectra.flux[spaxel] / np.median(cube.spectra.flux[spaxel])
    error = np.full((COUNT, len(clean)), 0.01)
    flux = np.random.default_rng(0).normal(clean, error)
    spectra = replace(cube.spectra, flux=flux, error=error, x=None, y=None, footprint=None)
    return losvd.Simulation(spectra, cube.velocity, np.tile(cube.losvd[spaxel], (COUNT, 1)))


def main(folder: Path) -> None:
    components = {
        f"{age:g} Gyr": {
            f"{count} components": Trial.run(
                simulate("Gaussian", age=age), prior="sp", components=count
            )
            for count in (2, 5, 10)
        }
        for age in (0.3, 1, 10)
    }
    present(folder / "paper-components.png", components, misplaced=".3f", chi2=".2f")

    for shape, measures in (
        ("Gaussian", {"chi2": ".3f", "band_width": ".3f"}),
        ("double", {"separated": ".0%"}),
    ):
        by_snr = {
            prior: {
                f"S/N {snr}": Trial.run(simulate(shape, snr), prior=prior)
                for snr in (10, 25, 50, 100, 200)
            }
            for prior in ("sp", "ar2")
        }
        present(folder / f"paper-snr-{shape.lower()}.png", by_snr, **measures)

    by_prior = {
        prior: {shape: Trial.run(simulate(shape), prior=prior) for shape in SHAPES}
        for prior in (*PRIORS, "mixture")
    }
    present(
        folder / "paper-priors.png",
        by_prior,
        inside_band=".0%",
        companion_seen=".0%",
        std_bias="+.0%",
    )

    disk = {
        f"{prior}, {step} km/s": {
            f"{distance} arcsec": Trial.run(
                counter_rotating_spaxel(distance), prior=prior, velscale=step
            )
            for distance in (2, 4, 6, 12)
        }
        for prior, step in (("ar2", 60), ("sp", 60), ("ar1", 30))
    }
    present(folder / "paper-counter-rotating.png", disk, separated=".0%")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
