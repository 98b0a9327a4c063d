"""The forest's transmission: its mean, and its fluctuations."""
