"""The continuum editor."""
