  // The likelihood has no parameters of its own: the templates and continuum are marginalised.
