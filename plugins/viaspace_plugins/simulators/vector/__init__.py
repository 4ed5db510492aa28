"""The vector simulator: a solver compiled for the model, with one run in each SIMD lane."""
