// The prior `gh`: the LOSVD is a Gauss-Hermite series, set to zero where that is negative.
data {
  #include likelihood/data.stan
}
parameters {
  #include likelihood/parameters.stan
  real<lower=velocity[1], upper=velocity[V]> centre;
  real<lower=log((velocity[2] - velocity[1]) / 2)> log_sigma;
  real<multiplier=0.1> h3;
  real<multiplier=0.1> h4;
}
transformed parameters {
  vector[V] losvd;
  {
    vector[V] w = (velocity - centre) / exp(log_sigma);
    vector[V] w2 = square(w);
    vector[V] series = 1 + h3 * w .* (2 * w2 - 3) / sqrt(3)
                       + h4 * (4 * square(w2) - 12 * w2 + 3) / sqrt(24);
    vector[V] light = exp(-0.5 * w2) .* fmax(series, 0);
    losvd = light / sum(light);
  }
}
model {
  #include likelihood/model.stan
  log_sigma ~ normal(4.9, 1); // the median is 134 km/s
  h3 ~ normal(0, 0.1);
  h4 ~ normal(0, 0.1);
}
