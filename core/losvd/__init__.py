"""Bayesian line-of-sight velocity distributions and rotation curves of galaxies.

Names are imported on first use, which keeps the command line quick to start.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
