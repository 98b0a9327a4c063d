"""Fitting continua by hand: the sample, the edits and their store, and the way from them to a library."""
