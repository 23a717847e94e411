// The measurements and their scales, as in losvd.DiskData.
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

// Gaussian priors end with their standard deviation, which is 0 for one not given.
vector[3] centre_prior;
vector[2] pa_prior;
vector[2] inclination_prior;
real pa_middle;
real<lower=0> min_axis_ratio;

// The scatter, then the model's own scales: the limits of log(scale + knee).
int<lower=1> S;
array[2] vector[S] log_scale_limits;
vector<lower=0>[S] scale_knees;
