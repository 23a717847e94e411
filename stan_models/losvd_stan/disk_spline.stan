// A spline rotation curve, a radial flow and a Gaussian process. The disk may also be barred,
// warped or thick, but only one of these. The `scales` are:
//   1-4: the scatter, and the process's amplitude, length and axis ratio.
//   5: the prior standard deviation of the spline's second differences.
//   6-8, for a bar: its angle, extent and strength.
//   6-9, for a warp: its twist, tilt, onset and span.
//   6-7, for a thick disk: its scale length and scale height.
// Any free parameters of the beam come last.
functions {
  #include disk_functions.stan

  // Returns the cubic B-splines at `place`, in intervals from the first knot. They are extrapolated
  // linearly beyond the last.
  row_vector b_splines(real place, int intervals) {
    row_vector[intervals + 3] values = rep_row_vector(0, intervals + 3);
    int first = 1;
    while (first < intervals && place >= first) {
      first += 1;
    }
    real t = fmin(place - first + 1, 1);
    real beyond = (place - first + 1 - t) / 2;
    values[first : first + 3] = [(1 - t) ^ 3 / 6, 2.0 / 3 - t ^ 2 + t ^ 3 / 2 - beyond,
                                 1.0 / 6 + (t + t ^ 2 - t ^ 3) / 2, t ^ 3 / 6 + beyond];
    return values;
  }

  // Returns the basis of a bar's m = 2 flow: three tangential terms, then three radial ones. `t` is
  // the radius in units of the bar's extent, and the angles are in radians.
  row_vector bar_shapes(real theta, real angle, real t) {
    row_vector[3] shapes = t * square(1 - t) * [square(1 - t), t * (1 - t), square(t)];
    return -append_col(cos(2 * (theta - angle)) * cos(theta) * shapes,
                       sin(2 * (theta - angle)) * sin(theta) * shapes);
  }

  // Returns a linear rise with radius, from `onset` over `span`, with rounded corners.
  vector ramp(vector r, real onset, real span, real rounding) {
    return hypot(r - onset, rounding * span) - hypot(r - onset - span, rounding * span);
  }

  // Finds the tilted ring through a point on the sky, given along the major and minor axes. Returns
  // the point's two coordinates in the plane of that ring, and the ring's sin i. The columns of
  // `ring` are the cosine and sine of each ring's twist, and then of its inclination.
  vector on_ring(real major, real minor, vector radii, matrix ring) {
    int M = rows(radii);
    vector[M] along = major * ring[ : , 1] + minor * ring[ : , 2];
    vector[M] across = (minor * ring[ : , 1] - major * ring[ : , 2]) ./ ring[ : , 3];
    vector[M] gap = hypot(along, across) - radii;
    int m = 1;
    for (other in 2 : M - 1) {
      m += gap[other] > 0;
    }
    real t = fmax(gap[m], 0) / (fmax(gap[m], 0) + fmax(-gap[m + 1], 0) + 1e-12);
    return (1 - t) * [along[m], across[m], ring[m, 4]]'
           + t * [along[m + 1], across[m + 1], ring[m + 1, 4]]';
  }

  // Samples the line of sight that crosses a thick disk's midplane at (x, `crossing`). Returns each
  // sample's coordinate along the minor axis (column 1), and its fraction of the light (column 2).
  matrix sight_line(real x, real crossing, real inclination, real length, real height,
                    vector depths, vector weights) {
    real climb = 1 / (tan(inclination * pi() / 180) * height);
    real vertical = square(climb / 0.9);
    real both = vertical + 1 / (length * (abs(x) + 2 * length));
    vector[rows(depths)] y = crossing * vertical / both + depths / sqrt(both);
    vector[rows(depths)] above = 2 * climb * abs(y - crossing);
    vector[rows(depths)] light = weights .* exp(-fmin(hypot(x, y) / length + above, 50))
                                 ./ square(1 + exp(-above));
    return append_col(y, light / sum(light));
  }
}
data {
  #include disk_data.stan
  #include disk_light.stan
  real<lower=0> systemic_prior;
  int<lower=1> intervals;
  real<lower=0> core;
  real<lower=0> reach;
  matrix[intervals + 2, intervals + 3] curve_basis;
  real<lower=0> slope_prior;
  row_vector[2] flow_rises;
  real<lower=0> flow_prior;
  // `bar_terms`, `rings` and `samples` are 0 unless the disk is barred, warped or thick, in turn.
  int<lower=0> bar_terms;
  matrix[bar_terms, bar_terms] bar_prior;
  int<lower=0> rings;
  vector[rings] ring_radii;
  vector[2] warp_shape;  // the reference radius over the field's width, and `ramp`'s rounding
  int<lower=0> samples;
  array[K] vector[samples] depths;
  array[K] vector[samples] depth_weights;
  vector[4] isophotes;  // see Isophotes; they are used only for a thick disk with a flux map
}
#include disk_parameters.stan
model {
  #include disk_priors.stan
  #include disk_beam.stan
  // A thick disk must lie along the isophotes, and look no thicker than they do.
  if (isophotes[1] > 0) {
    real seeing = beam_places[1] ? scales[beam_places[1]] : 0;
    real apparent = norm2([scales[6] * axis_ratio, 0.6 * scales[7], 0.28 * seeing]);
    real excess = fmax(log(apparent / isophotes[2] / 1.15), 0);
    real turn = (pa - first_pa) / (15 * isophotes[2] / isophotes[1]);
    real aside = deproject(isophotes[3 : 3], isophotes[4 : 4], centre, pa, 1.0)[1, 2];
    target += -0.5 * (square(excess / 0.1) + square(turn) + square(aside / (0.3 * isophotes[2])));
  }
  matrix[rings, 4] ring;
  if (rings) {
    vector[3] marks = ramp([0, warp_shape[1] * width, radius]', scales[8], scales[9], warp_shape[2]);
    vector[rings] share = (ramp(radius * ring_radii, scales[8], scales[9], warp_shape[2]) - marks[2])
                          / (marks[3] - marks[1]) * pi() / 180;
    vector[rings] tilted = atan(tan(inclination * pi() / 180) * exp(2 * scales[7] * share));
    ring = append_col(append_col(cos(scales[6] * share), sin(scales[6] * share)),
                      append_col(cos(tilted), sin(tilted)));
  }

  // Sum the basis functions over each measurement's beam and, in a thick disk, its lines of sight.
  matrix[N, intervals + 3] splines = rep_matrix(0, N, intervals + 3);
  matrix[N, 2] flows = rep_matrix(0, N, 2);
  matrix[N, bar_terms] bar = rep_matrix(0, N, bar_terms);
  for (k in 1 : K) {
    matrix[N, 2] plane = deproject(beam[1, k], beam[2, k], centre, pa, axis_ratio);
    for (n in 1 : N) {
      vector[3] at = [plane[n, 1], plane[n, 2], 1]';
      if (rings) {
        at = on_ring(plane[n, 1], plane[n, 2] * axis_ratio, radius * ring_radii, ring);
        at[3] /= sin(inclination * pi() / 180);
      }
      matrix[max(samples, 1), 2] line = samples == 0 ? [[at[2], at[3]]] : sight_line(
        at[1], at[2], inclination, scales[6], scales[7], depths[k], depth_weights[k]);
      real r;
      for (s in 1 : rows(line)) {
        r = hypot(at[1], line[s, 1]) + 1e-12;
        real place = ((r / radius + core) ^ 0.25 - core ^ 0.25) / ((reach + core) ^ 0.25 - core ^ 0.25);
        splines[n] += line[s, 2] * at[1] / r * b_splines(intervals * place, intervals);
        flows[n] += line[s, 2] * line[s, 1] ./ hypot(r, radius * flow_rises);
      }
      if (bar_terms) {
        bar[n] += bar_shapes(atan2(at[2], at[1]), scales[6] * pi() / 180, fmin(r / scales[7], 1));
      }
    }
  }

  // Scale them by their priors, so that the coefficients to marginalise are unit normals.
  matrix[N, intervals + 4] terms = append_col(
    diag_post_multiply(splines * curve_basis',
                       append_row(slope_prior, rep_vector(scales[5], intervals + 1))),
    flow_prior * flows);
  if (bar_terms) {
    bar = scales[8] * bar * bar_prior';
  }
  matrix[N, intervals + bar_terms + 6] columns = append_col(
    append_col(rep_vector(systemic_prior * speed, N), speed / K * append_col(terms, bar)), v);
  target += process_log_likelihood(columns, x, y, covariance, first_pa, scales[1], scales[2],
                                   scales[3], scales[4]);
}
