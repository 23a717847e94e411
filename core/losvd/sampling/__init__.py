"""The samplers that draw from the posterior of one spectrum."""
