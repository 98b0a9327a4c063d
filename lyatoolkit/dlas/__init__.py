"""Finding damped absorbers in the forest, and reviewing what was found."""
