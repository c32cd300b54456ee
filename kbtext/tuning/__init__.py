"""Hyperparameter search for the settings with the highest validation MRR."""
