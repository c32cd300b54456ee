"""Samplers for the training batches. Each sample is a function of its seed."""
