// N velocities, each smeared over K points on the sky, and the scales of the field that the priors
// use. losvd.DiskData describes them; lengths are in arcsec, speeds in km/s and angles in degrees.
int<lower=1> N;
int<lower=1> K;
vector[N] x;
vector[N] y;
vector[N] v;
vector<lower=0>[N] error;
array[K] vector[N] beam_x;
array[K] vector[N] beam_y;
real<lower=0> radius;
real<lower=0> speed;
real<lower=0> width;
real first_pa;  // the initial estimate of the position angle
// The covariance of the noise, which is diagonal if the measurements are independent.
matrix[N, N] covariance;

// Each Gaussian prior is its mean and then its standard deviation, which is 0 if it is not given.
vector[3] centre_prior;
vector[2] pa_prior;
vector[2] inclination_prior;
real pa_middle;  // the position angle lies within 90 degrees of this
real<lower=0> min_inclination;
real<lower=0> max_inclination;
real<lower=0> flattening;  // the axis ratio of the isophotes, or 0 if it is unknown
real<lower=0> fast_disk;  // the prior falls steeply for disks that rotate faster than this

// The priors of S further parameters: the intrinsic scatter, and then those of the disk model.
// The meaning of the two `scale_limits` depends on the kind of prior:
//   0 (Scale): log(value + knee) is uniform between them.
//   1 (Signed): the value is normal; they are its mean, and its mean plus one standard deviation.
//   2 (Angle): the value is uniform between them.
int<lower=1> S;
array[S] int<lower=0, upper=2> scale_kinds;
array[2] vector[S] scale_limits;
vector<lower=0>[S] scale_knees;
