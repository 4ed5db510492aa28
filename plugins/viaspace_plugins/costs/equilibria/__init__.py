"""The costs that ask for one steady state, or for two."""
