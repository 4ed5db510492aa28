"""The numerics of the default estimator: importance sampling, thinned by a classifier."""
