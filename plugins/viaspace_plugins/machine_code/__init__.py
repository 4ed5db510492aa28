"""Arithmetic on vectors of numbers, compiled for the processor at hand."""
