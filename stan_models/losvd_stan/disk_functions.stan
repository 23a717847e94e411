// Returns positions in the plane of the disk, in arcsec: along the receding major axis (column 1),
// and along the axis at pa + 90 degrees (column 2). On the sky, x is west and y is north.
matrix deproject(vector x, vector y, vector centre, real pa, real axis_ratio) {
  real angle = pa * pi() / 180;
  vector[rows(x)] east = centre[1] - x;
  vector[rows(x)] north = y - centre[2];
  return append_col(east * sin(angle) + north * cos(angle),
                    (east * cos(angle) - north * sin(angle)) / axis_ratio);
}

// Returns the x and y of the points from which each measurement's light comes. They sample the PSF,
// shifted and narrowed by the gradient and curvature of the surface brightness; see beam.py.
array[,] vector beam_nodes(real sigma, real steepness, array[] vector centre, array[] matrix extent,
                           array[] matrix axes, array[] vector slopes, array[] vector bends,
                           matrix unit, vector limits) {
  array[2, rows(unit)] vector[size(centre)] nodes;
  for (n in 1 : size(centre)) {
    vector[2] slope = steepness * sigma * slopes[n];
    vector[2] shift = sigma * slope / sqrt(fmax(dot_self(slope) / square(limits[1]), 1));
    vector[2] narrow = fmin(fmax(1 + steepness * square(sigma) * bends[n], limits[2]), limits[3]);
    matrix[2, 2] spread = extent[n] + square(sigma) * diag_post_multiply(axes[n], narrow) * axes[n]';
    vector[2] middle = centre[n] + axes[n] * shift;
    real xx = sqrt(spread[1, 1] + 1e-20);
    real yx = spread[1, 2] / xx;
    real yy = sqrt(fmax(spread[2, 2] - square(yx), 1e-20));
    for (k in 1 : rows(unit)) {
      nodes[1, k, n] = middle[1] + xx * unit[k, 1];
      nodes[2, k, n] = middle[2] + yx * unit[k, 1] + yy * unit[k, 2];
    }
  }
  return nodes;
}

// Returns the line-of-sight basis functions of a velocity curve, averaged over each beam. The curve
// is a power series in radius times an arctangent, or times a straight line if `turnover` is 0.
// Each term is 1 at `radius`. `direction` is 1 for rotation and 2 for radial motion.
matrix curve_terms(array[] vector beam_x, array[] vector beam_y, vector centre, real pa,
                   real axis_ratio, real radius, real turnover, int terms, int direction) {
  int N = rows(beam_x[1]);
  matrix[N, terms] total = rep_matrix(0, N, terms);
  for (k in 1 : size(beam_x)) {
    matrix[N, 2] plane = deproject(beam_x[k], beam_y[k], centre, pa, axis_ratio);
    vector[N] r = sqrt(rows_dot_self(plane) + 1e-24);
    vector[N] term = plane[ : , direction] / radius;
    if (turnover > 0) {
      term = plane[ : , direction] ./ r .* atan(r / turnover) / atan(radius / turnover);
    }
    for (power in 1 : terms) {
      total[ : , power] += term;
      term = term .* r / radius;
    }
  }
  return total / size(beam_x);
}

// Returns the log likelihood of a linear model, marginalised over coefficients with unit normal
// priors. The last column is the data and the others are the basis, all whitened by the noise.
real regression_log_likelihood(matrix whitened) {
  int C = cols(whitened);
  vector[C] pivots = diagonal(cholesky_decompose(add_diag(crossprod(whitened), 1)));
  return -0.5 * (square(pivots[C]) - 1) - sum(log(pivots[1 : C - 1]));
}

// Returns the same for columns that are not yet whitened. Their covariance is the sum of the noise,
// the intrinsic scatter and a squared-exponential Gaussian process, whose correlation ellipse has
// the position angle `pa` and the axis ratio `roundness`.
real process_log_likelihood(matrix columns, vector x, vector y, matrix noise, real pa,
                            real scatter, real amplitude, real length, real roundness) {
  matrix[rows(x), 2] sky = deproject(x, y, [0, 0]', pa, roundness) * sqrt(roundness);
  array[rows(x)] vector[2] points;
  for (n in 1 : rows(x)) {
    points[n] = sky[n]';
  }
  matrix[rows(x), rows(x)] factor = cholesky_decompose(
    add_diag(gp_exp_quad_cov(points, amplitude, length) + noise, square(scatter)));
  return regression_log_likelihood(mdivide_left_tri_low(factor, columns))
         - sum(log(diagonal(factor)));
}
