"""Metrics for link prediction, path queries and triple classification."""
