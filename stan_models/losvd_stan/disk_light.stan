// The local surface brightness and the PSF, from which `beam_nodes` computes the beam smearing.
// Light.arrays in beam.py supplies them.
array[N] vector[2] light_centre;
array[N] matrix[2, 2] light_extent;
array[N] matrix[2, 2] light_axes;
array[N] vector[2] light_slopes;
array[N] vector[2] light_bends;
real<lower=0> psf_deviation;  // the PSF's standard deviation, in units of its FWHM
matrix[K, 2] unit_nodes;  // points that sample the PSF, scaled to unit covariance
vector[3] beam_limits;  // a beam's largest shift in sigma, and the range of its change in variance

// The indices in `scales` of the seeing and of the steepness of the light profile. An index of 0
// means that the parameter is fixed, at its value in `beam_given`.
array[2] int<lower=0, upper=S> beam_places;
vector[2] beam_given;
