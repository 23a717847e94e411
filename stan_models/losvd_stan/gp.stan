// The prior `gp`: the log LOSVD is a parabola plus a Gaussian process, which is approximated by a
// sum of M sine waves. `Process` in priors/gaussian_process.py describes the data.
data {
  #include likelihood/data.stan
  int<lower=1> M;
  matrix[V, 2 + M] columns;
  vector[M] frequency; // radians per km/s
  vector[4] prior_centre; // of the slope, the curvature, the log amplitude and the log length
  vector[4] prior_scale;
}
parameters {
  #include likelihood/parameters.stan
  vector[2] trend; // the parabola's slope and curvature
  vector[2] log_scales; // the log amplitude and the log correlation length of the process
  vector[M] score; // each wave's coefficient, in units of its prior standard deviation
}
transformed parameters {
  vector[V] losvd;
  {
    // The square root of the power spectrum of a Matern 5/2 process.
    vector[M] root = exp(log_scales[1] + log_scales[2] / 2) * sqrt(16 * 5 ^ 2.5 / 3)
                     * (5 + square(exp(log_scales[2]) * frequency)) .^ -1.5;
    losvd = softmax(columns * append_row(trend, root .* score));
  }
}
model {
  #include likelihood/model.stan
  trend ~ student_t(3, prior_centre[1 : 2], prior_scale[1 : 2]);
  log_scales ~ normal(prior_centre[3 : 4], prior_scale[3 : 4]);
  score ~ std_normal();
}
