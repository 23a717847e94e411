// The prior `sp`: the LOSVD has a free value at each velocity, without smoothing.
data {
  #include likelihood/data.stan
}
parameters {
  #include likelihood/parameters.stan
  simplex[V] losvd;
  real<lower=0> scale;
}
model {
  #include likelihood/model.stan
  scale ~ std_normal();
  losvd ~ normal(0, scale);
}
