"""Non-negative matrix factorisation."""

import warnings

import numpy as np

from losvd import Basis, Floats, Reducer


class NonNegativeFactors(Reducer):
    """Non-negative factors of the library, with non-negative weights."""

    name = "nmf"

    def reduce(self, templates: Floats, components: int) -> Basis:
        from sklearn.decomposition import NMF
        from sklearn.exceptions import ConvergenceWarning

        count = min(components, *templates.shape)
        analysis = NMF(count, init="nndsvda", max_iter=1500, tol=1e-6, random_state=0)
        with warnings.catch_warnings():
            # Poor convergence shows in the explained variance, which is reported.
            warnings.simplefilter("ignore", ConvergenceWarning)
            weights = analysis.fit_transform(templates)
        misfit = np.sum((templates - weights @ analysis.components_) ** 2)
        variance = np.sum((templates - templates.mean(axis=0)) ** 2)
        explained = float(1 - misfit / variance) if variance > 0 else 1.0

        # With each factor scaled to a mean of 1, like the templates, the weights sum to 1.
        level = analysis.components_.mean(axis=1)
        factors = analysis.components_[level > 0] / level[level > 0, None]
        shares = (weights * level)[:, level > 0].mean(axis=0)
        shares /= shares.sum()
        # Coefficients of zero should mean the library's average, where the rough fit starts.
        mean = shares @ factors
        return Basis(mean, factors - mean, explained, np.eye(len(factors)) - shares, spread=1.0)
