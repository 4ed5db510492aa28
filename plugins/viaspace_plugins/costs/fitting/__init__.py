"""Fits to measurements: twice the negative log-likelihood above that of the best fit."""
