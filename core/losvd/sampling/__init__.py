"""The engines that draw from the posterior of one spectrum."""
