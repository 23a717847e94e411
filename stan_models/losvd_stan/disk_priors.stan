coordinates ~ std_normal();
if (pa_prior[2] > 0) {
  // Photometry gives an axis, so the difference is taken modulo 180 degrees.
  target += -0.5 * square(atan(tan((pa - pa_prior[1]) * pi() / 180)) * 180 / pi() / pa_prior[2]);
}
if (inclination_prior[2] > 0) {
  // The Gaussian replaces the isotropic prior instead of multiplying it.
  target += -0.5 * square((acos(axis_ratio) * 180 / pi() - inclination_prior[1])
                          / inclination_prior[2])
            - 0.5 * log1m(square(axis_ratio));
}
