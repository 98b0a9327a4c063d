"""The forest's one-dimensional power spectrum."""
