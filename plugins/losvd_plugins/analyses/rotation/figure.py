"""The figure of a rotation curve. Each panel can also be drawn on axes of one's own."""

from typing import Literal

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.image import AxesImage

from losvd import Bools, Floats
from losvd.plotting import BLUE, GREEN, KM_PER_S, ORANGE, PINK, frame, set_heading

from .components import MAX_INCLINATION
from .curve import RotationCurve
from .disk import Geometry
from .raster import Raster

_MOST_POINTS = 1200
_NEAR_MAJOR_AXIS = np.cos(np.radians(35))
_MARGINS = {"left": 0.05, "right": 0.96, "bottom": 0.07, "top": 0.9, "wspace": 0.38, "hspace": 0.3}
Map = Literal["v", "model", "noncircular", "residual"]
_MAP_TITLES: dict[Map, str] = {
    "v": "Data",
    "model": "Model",
    "noncircular": "Data \N{MINUS SIGN} circular disk",
    "residual": "Data \N{MINUS SIGN} model",
}


def plot_rotation_curve(curve: RotationCurve, figure: Figure | None = None) -> Figure:
    """Draw the maps, the curves and the geometry, on `figure` or on a new one."""
    maps = [quantity for quantity in _MAP_TITLES if quantity in curve.maps]
    panels = [plot_rotation, plot_radial_motion, plot_inclination]
    panels += [plot_rings] if "pa_ring" in curve.draws else []
    if figure is None:
        # Fixed margins, since a layout engine would take longer than the drawing.
        figure = Figure(figsize=(4.2 * len(maps), 7.6))
        figure.subplots_adjust(**_MARGINS)
    top, bottom = figure.subplots(2, len(maps))
    raster = _raster(curve)
    for axes, quantity in zip(top, maps, strict=True):
        image = _draw_map(curve, axes, quantity, raster)
        figure.colorbar(image, axes.inset_axes((1.03, 0, 0.04, 1))).ax.set_title(
            KM_PER_S, fontsize="small", loc="left", y=1
        )
    for axes in top[1:]:
        axes.set_ylabel("")
    for axes, panel in zip(bottom, panels, strict=True):
        panel(curve, axes)
    (pa, pa_error), tilt = curve.estimate("pa"), curve.estimate("inclination")[0]
    low, high = curve.interval("inclination")
    angles = f"PA {pa:.1f} ± {pa_error:.1f}°, inclination {tilt:.1f}° ({low:.1f} to {high:.1f})"
    info = curve.info
    shares = [f"p({name}) {info[f'p_{name}']:.2f}" for name in info.get("candidates", ())]
    set_heading(figure, info["name"], f"model {info['model']}", angles, *shares)
    for axes in (*top, *bottom):
        frame(axes)
    return figure


def plot_map(curve: RotationCurve, axes: Axes, quantity: Map = "v") -> AxesImage:
    """Draw a map, north up and east left, with the major axis. Outliers are left grey."""
    return _draw_map(curve, axes, quantity, _raster(curve))


def _raster(curve: RotationCurve) -> Raster:
    used = np.isfinite(curve.maps["model"])
    return Raster.of(curve.maps["x"][used], curve.maps["y"][used])


def _draw_map(curve: RotationCurve, axes: Axes, quantity: Map, raster: Raster) -> AxesImage:
    maps, extent = curve.maps, raster.extent
    used = np.isfinite(maps["model"])
    if quantity in ("v", "model"):
        middle = float(curve.estimate("v_sys")[0])
        span = np.abs(maps["model"][used] - middle).max()
    else:
        middle, span = 0.0, np.percentile(np.abs(maps[quantity][used]), 98)
    image = axes.imshow(
        raster.image(maps[quantity][used]),
        origin="lower",
        extent=extent,
        cmap="RdBu_r",
        vmin=middle - span,
        vmax=middle + span,
        interpolation="nearest",
    )
    x0, y0, pa = (float(curve.estimate(name)[0]) for name in ("x0", "y0", "pa"))
    along = np.array([-1, 1]) * curve.info["covered_radii"][1]
    angle = np.radians(pa)
    axes.plot(x0 - along * np.sin(angle), y0 + along * np.cos(angle), "k--", linewidth=0.7)
    axes.plot(x0, y0, "k+")
    axes.set(xlim=extent[:2], ylim=extent[2:], title=_MAP_TITLES[quantity], facecolor="0.85")
    axes.set(xlabel="x (arcsec; east is left)", ylabel="y (arcsec; north is up)")
    return image


def plot_rotation(curve: RotationCurve, axes: Axes) -> None:
    """Draw the circular rotation and v sin i with their 68% and 95% bands, over the data."""
    radius, speed, receding = _on_the_curve(curve)
    for side, colour, label in ((receding, PINK, "receding"), (~receding, "0.55", "approaching")):
        size = np.clip(2500 / max(len(radius), 1), 3, 12)
        axes.scatter(radius[side], speed[side], size, colour, alpha=0.6, lw=0, label=label)
    bands = {"v_rot_smooth": (BLUE, r"$v_\mathrm{rot}$"), "v_sini": (ORANGE, r"$v \sin i$")}
    if "v_circ" in curve.draws:
        bands["v_circ"] = GREEN, "drift-corrected"
    reach = [_band(curve, axes, curve.pooled(name), *look) for name, look in bands.items()]
    reach += [np.percentile(speed, [2, 98])] if len(speed) else []
    stars = curve.info["tracer"] == "stars"
    _frame_curve(curve, axes, reach, "Mean rotation of the stars" if stars else "Rotation")


def plot_radial_motion(curve: RotationCurve, axes: Axes) -> None:
    """Draw v_exp and the third-order terms, which a bar raises, with 68% and 95% bands."""
    bands = {"v_exp": (BLUE, r"$v_\mathrm{exp}$"), "c3": (GREEN, "$c_3$"), "s3": (PINK, "$s_3$")}
    shown = [name for name in bands if name in curve.draws]
    reach = [_band(curve, axes, curve.pooled(name), *bands[name]) for name in shown]
    sign = "near side unknown" if curve.info["near_side"] is None else "positive outwards"
    _frame_curve(curve, axes, reach, f"Radial motion ({sign})")


def plot_rings(curve: RotationCurve, axes: Axes) -> None:
    """Draw each ring's position angle and inclination minus the disk's, with 68% and 95% bands."""
    reach = [
        _band(curve, axes, curve.pooled(f"{name}_ring") - curve.estimate(name)[0], *look)
        for name, *look in (("pa", BLUE, "position angle"), ("inclination", ORANGE, "inclination"))
    ]
    _frame_curve(curve, axes, reach, "Warp: ring \N{MINUS SIGN} disk angles")
    axes.set(ylabel="degrees")


def plot_inclination(curve: RotationCurve, axes: Axes) -> None:
    """Draw the inclination's posterior, with its 68% and 95% intervals, against its prior."""
    draws = curve.pooled("inclination")
    axes.hist(draws, bins=25, density=True, color=BLUE, alpha=0.6, label="posterior")
    most = curve.info.get("most_inclination", MAX_INCLINATION)
    prior = curve.photometry.inclination_density(curve.info.get("speed"), most)
    axes.plot(*prior, color=ORANGE, label="prior")
    for level in (68, 95):
        axes.axvspan(*map(float, curve.interval("inclination", level)), color=BLUE, alpha=0.1, lw=0)
    verdict = "" if curve.info["inclination_constrained"] else ": not constrained"
    axes.set(xlim=(0, 90), xlabel="degrees", ylabel="density", title=f"Inclination{verdict}")
    axes.legend(frameon=False)


def _on_the_curve(curve: RotationCurve) -> tuple[Floats, Floats, Bools]:
    """Return the radius, deprojected speed and side of the data near the major axis."""
    used = np.isfinite(curve.maps["model"])
    x, y, v = (curve.maps[name][used] for name in ("x", "y", "v"))
    x0, y0, pa, inclination, v_sys = (
        float(curve.estimate(name)[0]) for name in ("x0", "y0", "pa", "inclination", "v_sys")
    )
    major, minor = Geometry(x0, y0, pa, inclination).lit().deproject(x, y)
    radius = np.hypot(major, minor)
    chosen = np.flatnonzero(
        (np.abs(major) > _NEAR_MAJOR_AXIS * radius) & (radius < curve.radius[-1])
    )
    chosen = np.random.default_rng(0).permutation(chosen)[:_MOST_POINTS]
    radius, major = radius[chosen], major[chosen]
    tilt: Floats | float = inclination
    if "inclination_ring" in curve.draws:
        tilt = np.interp(radius, curve.radius, curve.estimate("inclination_ring")[0])
    projection = curve.info["stretch"] * np.sin(np.radians(tilt)) * major / radius
    return radius, (v[chosen] - v_sys) / projection, major > 0


def _band(curve: RotationCurve, axes: Axes, draws: Floats, colour: str, label: str) -> Floats:
    """Draw (S, R) draws; return the lowest and highest values drawn."""
    levels = np.percentile(draws, [2.5, 15.9, 50, 84.1, 97.5], axis=0)
    for low, high in ((0, 4), (1, 3)):
        axes.fill_between(curve.radius, levels[low], levels[high], color=colour, alpha=0.2, lw=0)
    axes.plot(curve.radius, levels[2], ".-", color=colour, label=label, markersize=4)
    return np.array([levels.min(), levels.max()])


def _frame_curve(curve: RotationCurve, axes: Axes, reach: list[Floats], title: str) -> None:
    axes.axhline(0, color="0.5", linewidth=0.7)
    inner, outer = curve.info["covered_radii"]
    edge = 1.02 * curve.radius[-1]
    for start, end in ((0, inner), (outer, edge)):
        if (curve.extrapolated & (curve.radius > start) & (curve.radius < end)).any():
            axes.axvspan(start, end, color="0.5", alpha=0.15, lw=0)
            place = axes.get_xaxis_transform()
            axes.text((start + end) / 2, 0.5, "extrapolated", transform=place, rotation=90)
    low, high = np.min(reach, initial=0), np.max(reach, initial=0)
    # The room above is the legend's.
    axes.set(xlim=(0, edge), ylim=(low - 0.05 * (high - low), high + 0.3 * (high - low)))
    axes.legend(loc="upper left", ncols=2, frameon=False, fontsize="small")
    axes.set(xlabel="radius (arcsec)", ylabel=KM_PER_S, title=title)
