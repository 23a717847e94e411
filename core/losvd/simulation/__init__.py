"""Spectra and cubes with known LOSVDs. None of this shares code with the fit's forward model."""
