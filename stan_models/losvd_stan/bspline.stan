// The priors `bspline3` and `bspline4`: the LOSVD is a B-spline, whose coefficients (`knots`)
// follow a random walk.
data {
  #include likelihood/data.stan
  matrix[V, V] spline; // the basis functions; each column sums to 1, and so does the LOSVD
}
parameters {
  #include likelihood/parameters.stan
  simplex[V] knots;
  real<lower=0> scale;
}
transformed parameters {
  vector[V] losvd = spline * knots;
}
model {
  #include likelihood/model.stan
  scale ~ std_normal();
  knots[1] ~ normal(0, scale);
  knots[2 : V] ~ normal(knots[1 : V - 1], scale);
}
