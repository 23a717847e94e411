// Favours LOSVDs close, in relative entropy, to a Gaussian that is fitted along with them.
data {
  #include likelihood/data.stan
  real<lower=0> stiffness;
}
parameters {
  #include likelihood/parameters.stan
  simplex[V] losvd;
  real<lower=velocity[1], upper=velocity[V]> centre;
  real<lower=velocity[2] - velocity[1], upper=velocity[V] - velocity[1]> width;
}
model {
  #include likelihood/model.stan
  vector[V] log_gaussian = log_softmax(-0.5 * square((velocity - centre) / width));
  target += -stiffness * dot_product(losvd, log(losvd) - log_gaussian);
}
