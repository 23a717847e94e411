// A sum of Gaussians: a shape in arbitrary units, standardised, then given a mean and a dispersion.
data {
  #include likelihood/data.stan
  int<lower=1> gaussians;
  real weight_concentration;
  real offset_scale;
  real narrow_scale;
  real broad_scale;
}
parameters {
  #include likelihood/parameters.stan
  simplex[gaussians] weight;
  vector[gaussians] offset_score;
  vector[gaussians] log_width;
  real<lower=velocity[1], upper=velocity[V]> overall_mean;
  real log_dispersion;
}
transformed parameters {
  vector[V] losvd;
  {
    vector[gaussians] centre = offset_scale * (offset_score - dot_product(weight, offset_score));
    vector[gaussians] width = exp(log_width);
    real stretch = exp(log_dispersion) / sqrt(dot_product(weight, square(centre) + square(width)));
    vector[V] light = rep_vector(0, V);
    for (c in 1 : gaussians) {
      // The floor keeps a Gaussian from hiding between two velocities.
      real sigma = hypot(stretch * width[c], 0.4 * (velocity[2] - velocity[1]));
      light += weight[c] / sigma
               * exp(-0.5 * square((velocity - (overall_mean + stretch * centre[c])) / sigma));
    }
    losvd = light / sum(light);
  }
}
model {
  #include likelihood/model.stan
  weight ~ dirichlet(rep_vector(weight_concentration, gaussians));
  offset_score ~ student_t(3, 0, 1);
  for (c in 1 : gaussians) {
    // A normal with a different scale on each side.
    target += -0.5 * square(log_width[c] / (log_width[c] > 0 ? broad_scale : narrow_scale));
  }
  log_dispersion ~ normal(4.9, 1);
}
