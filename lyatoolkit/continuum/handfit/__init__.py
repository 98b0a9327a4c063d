"""Fitting continua by hand: choosing a sample, editing its knots, and keeping every edit."""
