"""Ways to find a quasar's unabsorbed continuum."""
