// Beam smearing: the x and y of the K points over which the model is averaged for each measurement,
// given the seeing of this draw.
array[2, K] vector[N] beam = beam_nodes(
  psf_deviation * (beam_places[1] ? scales[beam_places[1]] : beam_given[1]),
  beam_places[2] ? scales[beam_places[2]] : beam_given[2], light_centre, light_extent, light_axes,
  light_slopes, light_bends, unit_nodes, beam_limits);
