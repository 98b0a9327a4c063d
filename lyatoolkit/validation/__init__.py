"""Many mock realisations through both estimators, judged by χ² and the Kolmogorov–Smirnov test."""
