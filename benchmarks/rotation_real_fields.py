"""Default fits to real velocity fields, beside the published GHASP geometry and curves.

python benchmarks/rotation_real_fields.py DATA_FOLDER FIGURE_FOLDER
"""

import sys
from pathlib import Path

import numpy as np

import losvd
from rotation_common import timed, with_error

FIELDS = {
    "manga": "velocity_fields/manga_peck_fibre_velocities.csv",
    "ugc2855": "velocity_fields/ghasp/ugc2855_rv_voro.fits",
    "ugc5253": "velocity_fields/ghasp/ugc5253_rv_voro.fits",
    "ngc2974": "velocity_fields/NGC2974_SAURON_kinematics.dat",
    "ngc6278": "velocity_fields/NGC6278.V1200.rscube_INDOUSv2_SN20_stellar_kin.fits",
    "ngc7321": "velocity_fields/NGC7321.vel_map.fits",
    "sami": "sami/209807_A_stellar-velocity_default_two-moment.fits",
}
FLAT_PARTS = {"ugc2855": (40, 110), "ugc5253": (12, 72)}  # arcsec


def compare_with_ghasp(name: str, curve: losvd.RotationCurve, folder: Path) -> None:
    pa, inclination = np.loadtxt(folder / f"UGC0{name[3:]}_parameters.txt", skiprows=1)[0, 3:5]
    radius, v_rot = np.loadtxt(folder / f"rc{name}.txt", skiprows=1, usecols=(2, 4)).T
    inner, outer = FLAT_PARTS[name]
    ours = np.interp(radius, curve.radius, curve.table["v_sini"])
    ratio = ours / (v_rot * np.sin(np.radians(inclination)))
    flat = (radius >= inner) & (radius <= outer)
    # The published points scatter between the two sides, so they are averaged in fifths.
    fifths = [part.mean() - 1 for part in np.array_split(ratio[flat], 5)]
    print(
        f"  published PA {pa % 360:.1f}, inclination {inclination:.1f}; v sin i over {inner}-"
        f"{outer} arcsec differs by {ratio[flat].mean() - 1:+.1%} "
        f"({min(fifths):+.1%} to {max(fifths):+.1%} by fifths)"
    )


def main(data: Path, figures: Path) -> None:
    for name, file in FIELDS.items():
        curve, wall, cpu = timed(losvd.rotcurve, data / file, seed=1)
        losvd.plot_rotation_curve(curve).savefig(figures / f"rotation-{name}.png", dpi=70)
        info = curve.info
        print(
            f"| {name} | {info['points']} | {info['outliers']} | {with_error(curve, 'pa')} | "
            f"{with_error(curve, 'inclination')} | {info['residual_correlation']:.2f} | "
            f"{curve.convergence[0]:.0f} | {wall:.0f} ({cpu:.0f}) |",
            flush=True,
        )
        if name in FLAT_PARTS:
            compare_with_ghasp(name, curve, (data / file).parent)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:3]))
