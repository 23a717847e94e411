// The prior `rw`: the LOSVD follows a random walk from each velocity to the next.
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
  losvd[1] ~ normal(0, scale);
  losvd[2 : V] ~ normal(losvd[1 : V - 1], scale);
}
