"""Bridge sampling between Markov chains and densities that are fitted to them."""
