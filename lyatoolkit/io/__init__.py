"""Reading spectra, catalogues and deltas."""
