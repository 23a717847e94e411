// The priors `ar1` to `ar3`: the LOSVD at each velocity is a linear function of its values at the
// previous `lags` velocities, plus Gaussian noise of standard deviation `scale`.
data {
  #include likelihood/data.stan
  int<lower=1> lags;
}
parameters {
  #include likelihood/parameters.stan
  simplex[V] losvd;
  real<lower=0> scale;
  real<multiplier=0.01> intercept;
  vector[lags] slopes;
}
model {
  #include likelihood/model.stan
  vector[V - lags] prediction = rep_vector(intercept, V - lags);
  for (lag in 1 : lags) {
    prediction += slopes[lag] * losvd[lags + 1 - lag : V - lag];
  }
  scale ~ std_normal();
  intercept ~ std_normal();
  slopes ~ std_normal();
  losvd[1 : lags] ~ normal(0, scale);
  losvd[lags + 1 : V] ~ normal(prediction, scale);
}
