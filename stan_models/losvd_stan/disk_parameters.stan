parameters {
  vector[4 + S] coordinates;
}
transformed parameters {
  vector[2] centre = centre_prior[1 : 2] + centre_prior[3] * coordinates[1 : 2];
  real pa = pa_middle + 180 * (Phi(coordinates[3]) - 0.5);
  real axis_ratio = min_axis_ratio + (1 - min_axis_ratio) * Phi(coordinates[4]);
  vector[S] scales = exp(log_scale_limits[1]
                         + (log_scale_limits[2] - log_scale_limits[1]) .* Phi(coordinates[5 : ]))
                     - scale_knees;
}
