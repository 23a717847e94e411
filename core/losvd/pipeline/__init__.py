"""From an input to a results file: planning, fitting each bin, and running many."""
