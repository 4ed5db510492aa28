"""Steady states of many runs at once: coming to rest, Newton's method, and stability."""
