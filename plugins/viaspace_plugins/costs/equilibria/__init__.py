"""Steady states: finding them, their stability, and the costs that ask for one or for two."""
