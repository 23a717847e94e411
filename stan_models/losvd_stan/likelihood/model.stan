  // The likelihood of `losvd`, which the prior's file declares.
  {
    vector[K] coefficients;
    if (free_coefficients) {
      coefficients = coefficient_offset + coefficient_scale * whitened;
      coefficients ~ normal(0, coefficient_spread);
    } else {
      coefficients = vertices * template_weights;
      template_weights ~ dirichlet(rep_vector(concentration, T));
    }
    vector[K + 1] stars = append_row(1, coefficients);
    real chi2 = dot_product(stars[template_pairs[1]] .* stars[template_pairs[2]],
                            gram * (losvd[velocity_pairs[1]] .* losvd[velocity_pairs[2]]));
    // The noise scale is integrated out, under a prior that is flat in its logarithm.
    target += -0.5 * degrees_of_freedom * log(chi2);
  }
