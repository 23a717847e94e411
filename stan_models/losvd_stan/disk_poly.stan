// Rotation and radial flow are polynomials in radius, and the residuals are independent.
functions {
  #include disk_functions.stan
}
data {
  #include disk_data.stan
  int<lower=1> terms;
  real<lower=0> systemic_prior;
  real<lower=0> polynomial_prior;
}
#include disk_parameters.stan
model {
  #include disk_priors.stan
  matrix[N, 2 * terms] curves = polynomial_prior * speed * append_col(
    curve_terms(beam_x, beam_y, centre, pa, axis_ratio, radius, 0.0, terms, 1),
    curve_terms(beam_x, beam_y, centre, pa, axis_ratio, radius, 0.0, terms, 2));
  matrix[N, 2 * terms + 2] columns = append_col(
    append_col(rep_vector(systemic_prior * speed, N), curves), v);
  vector[N] weight = inv_sqrt(square(error) + square(scales[1]));
  target += sum(log(weight)) + regression_log_likelihood(diag_pre_multiply(weight, columns));
}
