coordinates ~ std_normal();
if (pa_prior[2] > 0) {
  // Photometry gives an axis, so the difference is taken modulo 180 degrees.
  target += -0.5 * square(atan(tan((pa - pa_prior[1]) * pi() / 180)) * 180 / pi() / pa_prior[2]);
}
if (inclination_prior[2] > 0) {
  target += -0.5 * square((inclination - inclination_prior[1]) / inclination_prior[2]);
} else {
  // Photometry.log_inclination_prior explains these terms.
  target += -log(sin(inclination * pi() / 180))
            - log1p(pow(speed / sin(inclination * pi() / 180) / fast_disk, 4));
  if (flattening > 0) {
    target += -log1p(pow(axis_ratio / flattening / (1 + 3 * flattening), 16))
              - log1p(pow(fmin(flattening, 1) / (axis_ratio + 0.4), 8));
  }
}
