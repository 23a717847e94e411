  vector[free_coefficients ? K : 0] whitened;
  simplex[T] template_weights;
