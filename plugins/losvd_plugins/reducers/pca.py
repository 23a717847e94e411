"""Reducers built on principal components."""

from dataclasses import replace

import numpy as np

from losvd import Basis, Floats, Reducer

# The prior sigma of each coefficient, in units of the library's own scatter. Old, metal-rich
# populations lie about this far from its mean.
_SPREAD = 1.0


class PrincipalComponents(Reducer):
    """The mean template plus principal components, whose weights have either sign."""

    name = "pca"
    priority = 10

    def reduce(self, templates: Floats, components: int) -> Basis:
        return replace(_principal_basis(templates, components), vertices=None, spread=_SPREAD)


class WholeLibrary(Reducer):
    """Every template with its own non-negative weight.

    The sum is evaluated in the space of the leading principal components, which is far cheaper
    than pixel space; the explained variance says how little that leaves out.
    """

    name = "none"
    default_components = 24

    def reduce(self, templates: Floats, components: int) -> Basis:
        return _principal_basis(templates, components)


def _principal_basis(templates: Floats, components: int) -> Basis:
    """Return components scaled so that the templates' scores, the vertices, have unit variance."""
    mean = templates.mean(axis=0)
    if np.ptp(templates, axis=0).max() < 1e-9:
        # A single template gets one component of zeros, so that no array has zero length.
        return Basis(mean, np.zeros_like(templates[:1]), 1.0, np.zeros((1, 1)))
    centred, freedom = templates - mean, len(templates) - 1
    count = min(components, freedom, templates.shape[1])
    # The smaller of the two Gram matrices is far quicker than a singular value decomposition.
    wide = len(centred) <= centred.shape[1]
    power, vectors = np.linalg.eigh(centred @ centred.T if wide else centred.T @ centred)
    leading = vectors[:, ::-1][:, :count]
    scores = leading if wide else centred @ leading
    scores = scores * np.sqrt(freedom) / np.linalg.norm(scores, axis=0)
    explained = float(power[-count:].sum() / power.sum())
    return Basis(mean, scores.T @ centred / freedom, explained, vertices=scores)
