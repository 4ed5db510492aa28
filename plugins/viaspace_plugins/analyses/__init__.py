"""The built-in analyses of a viable region."""
