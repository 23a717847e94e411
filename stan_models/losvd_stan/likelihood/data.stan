  // losvd supplies all of these; a prior needs only the first two.
  int<lower=1> V;
  vector[V] velocity; // km/s, ascending and evenly spaced

  // Chi-squared is bilinear in the pairwise products of the LOSVD and of (1, coefficients).
  int<lower=1> K;
  matrix[choose(K + 2, 2), choose(V + 1, 2)] gram;
  array[2, choose(V + 1, 2)] int velocity_pairs;
  array[2, choose(K + 2, 2)] int template_pairs;
  real degrees_of_freedom;

  // The coefficients are either free ...
  int<lower=0, upper=1> free_coefficients;
  real coefficient_spread;
  vector[K] coefficient_offset;
  matrix[K, K] coefficient_scale;

  // ... or a mix of T templates.
  int<lower=1> T;
  matrix[K, T] vertices;
  real concentration;
