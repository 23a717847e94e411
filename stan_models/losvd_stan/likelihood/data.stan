  // losvd supplies these data. A prior's own code needs only the first two.
  int<lower=1> V; // the number of velocities
  vector[V] velocity; // km/s, ascending and evenly spaced
  matrix[V, V] losvd_form; // chi-squared is losvd' * losvd_form * losvd
