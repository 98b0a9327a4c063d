"""Simulated spectra. Nothing that analyses spectra imports this package."""
