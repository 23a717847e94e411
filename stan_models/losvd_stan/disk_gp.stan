// A smooth rotation curve, plus a squared-exponential Gaussian process with its exact covariance.
// The `scales` are, in order: the scatter; the process's amplitude, length and (unless `isotropic`)
// axis ratio; the curve's turnover radius (if `arctan`); and any free parameters of the beam.
functions {
  #include disk_functions.stan
}
data {
  #include disk_data.stan
  #include disk_light.stan
  int<lower=0> terms;
  int<lower=0, upper=1> arctan;
  int<lower=0, upper=1> isotropic;
  real<lower=0> systemic_prior;
  real<lower=0> polynomial_prior;
  real<lower=0> arctan_prior;
}
#include disk_parameters.stan
model {
  #include disk_priors.stan
  #include disk_beam.stan
  matrix[N, terms] curve = (arctan ? arctan_prior : polynomial_prior) * speed * curve_terms(
    beam[1], beam[2], centre, pa, axis_ratio, radius, arctan ? scales[5 - isotropic] : 0, terms, 1);
  matrix[N, terms + 2] columns = append_col(
    append_col(rep_vector(systemic_prior * speed, N), curve), v);
  target += process_log_likelihood(columns, x, y, covariance, pa, scales[1], scales[2], scales[3],
                                   isotropic ? axis_ratio : scales[4]);
}
