// The prior `mixture`; `Mixture` in priors/mixture.py describes the data. The components are first
// placed in arbitrary units, and then shifted and stretched to the LOSVD's mean and dispersion.
// The data constrain those two far better than the shape, so they are parameters of their own.
data {
  #include likelihood/data.stan
  int<lower=1> gaussians;
  real weight_concentration;
  real offset_scale;
  real offset_scatter;
  real narrow_scale;
  real broad_scale;
  real width_scatter;
  real typical_width;
}
parameters {
  #include likelihood/parameters.stan
  simplex[gaussians] weight;
  vector[gaussians] offset_score; // the components' centres, in units of their scatter
  vector[gaussians] width_score; // likewise their log widths
  real log_spread; // the log of a factor on the scatter of the centres
  real log_unevenness; // likewise for the log widths
  real<lower=velocity[1], upper=velocity[V]> overall_mean;
  real log_dispersion;
}
transformed parameters {
  vector[V] losvd;
  real stretch; // the typical width, in km/s
  {
    vector[gaussians] centre = offset_scale * exp(log_spread)
                               * (offset_score - dot_product(weight, offset_score));
    vector[gaussians] width = exp(exp(log_unevenness) * width_score);
    stretch = exp(log_dispersion) / sqrt(dot_product(weight, square(centre) + square(width)));
    vector[V] light = rep_vector(0, V);
    for (c in 1 : gaussians) {
      // A component is two Gaussians, at 0.7 of its width on either side of its centre.
      real half_gap = 0.7 * stretch * width[c];
      // Without this floor on its width, a Gaussian could fall between two points of the grid.
      real sigma = hypot(sqrt(1 - 0.7 ^ 2) * stretch * width[c], 0.4 * (velocity[2] - velocity[1]));
      vector[V] offset_v = velocity
                           - fmin(fmax(overall_mean + stretch * centre[c], velocity[1]), velocity[V]);
      light += weight[c] / sigma * (exp(-0.5 * square((offset_v - half_gap) / sigma))
                                    + exp(-0.5 * square((offset_v + half_gap) / sigma)));
    }
    losvd = light / sum(light);
  }
}
model {
  #include likelihood/model.stan
  weight ~ dirichlet(rep_vector(weight_concentration, gaussians));
  offset_score ~ student_t(7, 0, 1);
  for (c in 1 : gaussians) {
    // This is a split normal distribution, with a different scale on each side of its peak.
    target += -0.5 * square(width_score[c] / (width_score[c] > 0 ? broad_scale : narrow_scale));
  }
  log_spread ~ normal(0, offset_scatter);
  log_unevenness ~ normal(0, width_scatter);
  // log(stretch) is log_dispersion plus a function of the shape alone, so the Jacobian is 1.
  target += normal_lupdf(log(stretch) | log(typical_width), 1);
}
