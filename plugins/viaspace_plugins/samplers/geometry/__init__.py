"""Shapes around viable points, for samplers and estimators."""
