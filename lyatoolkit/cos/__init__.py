"""Continua of nearby quasars: the cuts on HST/COS spectra, automatic continua, their library and its outliers."""
