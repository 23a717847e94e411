"""Figures of a fit. `plot_*` fill a whole figure, and `draw_*` one pair of the caller's axes."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
