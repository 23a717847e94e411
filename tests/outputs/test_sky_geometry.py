from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from known_fits import PIXEL, V_SYS, blank, known_cube, known_rows

from losvd.results.onsky.outlines import bin_outlines
from losvd.results.onsky.symmetry import kinematic_pa, light_centre, systemic_velocity


@given(
    arrays(int, array_shapes(min_dims=2, max_dims=2, max_side=7), elements=st.integers(-1, 2)),
    st.integers(0, 359),
    st.booleans(),
)
def test_outlines_enclose_just_their_pixels(bin_map, rotation, mirrored):
    fit = known_cube(bin_map.shape, 1, rotation=rotation, mirrored=mirrored)
    bin_map = bin_map.clip(max=len(fit) - 1)
    fit = replace(fit, data=replace(fit.data, spectrum_bin=bin_map.ravel()))
    pixels = (fit.footprint.x + 1j * fit.footprint.y)[..., None]
    for number, loops in enumerate(bin_outlines(fit)):
        winding = np.zeros(bin_map.shape)
        for loop in loops:
            seen = loop @ [1, 1j] - pixels
            winding += np.angle(seen[..., 1:] / seen[..., :-1]).sum(axis=-1) / (2 * np.pi)
        np.testing.assert_allclose(np.abs(winding), bin_map == number, atol=1e-6)


@pytest.mark.parametrize("pa", [0, 30, 115, 200, 310])
def test_symmetry_of_a_disk_off_the_middle_of_an_oblong_field(pa):
    fit = known_cube((20, 30), pa=pa, centre=(2.0, -1.0), rotation=20, mirrored=True)
    centre = light_centre(fit)
    assert centre == pytest.approx([2.0, -1.0], abs=PIXEL / 4)
    assert systemic_velocity(fit) == pytest.approx(V_SYS, abs=1.5)
    assert abs((kinematic_pa(fit, centre) - pa + 180) % 360 - 180) < 3


def test_a_hot_pixel_is_not_the_centre():
    fit = known_cube()
    fit.data.spectrum_signal[20] = 5
    assert light_centre(fit) == pytest.approx([0, 0], abs=0.05)


def test_there_is_no_kinematic_axis_without_rotation_or_without_enough_bins():
    still = known_cube()
    still.table["v"][:] = np.random.default_rng(0).normal(0, 5, len(still))
    assert kinematic_pa(still, (0, 0)) is None
    assert kinematic_pa(blank(known_cube(), slice(3, None)), (0, 0)) is None


def test_systemic_velocity_without_positions_is_the_median():
    assert systemic_velocity(known_rows([10, 20, 90])) == 20
