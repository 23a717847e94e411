// The model of Falcon-Barroso & Martig 2021 as its equations state it: a direct convolution on a
// logarithmic grid, an additive Legendre series, and every parameter sampled.
data {
  int P;
  int V;
  int K;
  int N;
  vector[P] flux;
  vector[P] error;
  vector[P + V - 1] mean_template;
  matrix[P + V - 1, K] components;
  matrix[P, N] legendre;
  int lags; // 0: no smoothing; 1: a random walk; 2: an autoregression
}
parameters {
  simplex[V] losvd; // in descending velocity
  vector<lower=-2, upper=2>[K] weights;
  vector<lower=-2, upper=2>[N] continuum;
  real<lower=0> scale;
  array[lags == 2] real intercept;
  vector[lags == 2 ? 2 : 0] slopes;
}
model {
  vector[P + V - 1] stars = mean_template + components * weights;
  vector[P] convolved;
  for (p in 1 : P) {
    convolved[p] = dot_product(stars[p : p + V - 1], losvd);
  }
  flux ~ normal(convolved + legendre * continuum, error);
  weights ~ std_normal();
  continuum ~ std_normal();
  scale ~ std_normal();
  intercept ~ std_normal();
  slopes ~ std_normal();
  if (lags == 0) {
    losvd ~ normal(0, scale);
  } else if (lags == 1) {
    losvd[1] ~ normal(0, scale);
    losvd[2 : V] ~ normal(losvd[1 : V - 1], scale);
  } else {
    losvd[1 : 2] ~ normal(0, scale);
    losvd[3 : V] ~ normal(intercept[1] + slopes[1] * losvd[2 : V - 1] + slopes[2] * losvd[1 : V - 2], scale);
  }
}
