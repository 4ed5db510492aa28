"""Ranking very many structures at once, by spending the simulations on those that may win."""
