"""Runs: training one, loading one, and querying it."""
