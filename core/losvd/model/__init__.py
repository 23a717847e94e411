"""The forward model, from templates and one spectrum to a small quadratic likelihood."""
