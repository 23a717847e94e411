// Smooth rotation plus a squared-exponential Gaussian process, with the exact covariance.
// Its scales are scatter, amplitude, length, roundness (unless isotropic), turnover (if arctan).
functions {
  #include disk_functions.stan
}
data {
  #include disk_data.stan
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
  real root = sqrt(isotropic ? axis_ratio : scales[4]);
  matrix[N, 2] plane = deproject(x, y, centre, pa, axis_ratio);
  array[N] vector[2] points;
  for (n in 1 : N) {
    points[n] = [plane[n, 1] * root, plane[n, 2] * axis_ratio / root]';
  }
  matrix[N, N] factor = cholesky_decompose(
    add_diag(gp_exp_quad_cov(points, scales[2], scales[3]), square(error) + square(scales[1])));

  matrix[N, terms] curve = (arctan ? arctan_prior : polynomial_prior) * speed * curve_terms(
    beam_x, beam_y, centre, pa, axis_ratio, radius, arctan ? scales[S] : 0, terms, 1);
  matrix[N, terms + 2] columns = append_col(
    append_col(rep_vector(systemic_prior * speed, N), curve), v);
  target += regression_log_likelihood(mdivide_left_tri_low(factor, columns))
            - sum(log(diagonal(factor)));
}
