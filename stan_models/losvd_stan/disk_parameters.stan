// Stan samples unit normal coordinates, which are mapped to the parameters through their priors.
parameters {
  vector[4 + S] coordinates;
}
transformed parameters {
  vector[2] centre = centre_prior[1 : 2] + centre_prior[3] * coordinates[1 : 2];
  real pa = pa_middle + 180 * (Phi(coordinates[3]) - 0.5);
  real inclination = min_inclination + (max_inclination - min_inclination) * Phi(coordinates[4]);
  real axis_ratio = cos(inclination * pi() / 180);
  vector[S] scales;
  for (s in 1 : S) {
    real unit = scale_kinds[s] == 1 ? coordinates[4 + s] : Phi(coordinates[4 + s]);
    real value = scale_limits[1, s] + (scale_limits[2, s] - scale_limits[1, s]) * unit;
    scales[s] = scale_kinds[s] == 0 ? exp(value) - scale_knees[s] : value;
  }
}
