"""Exports a run in formats that other programs can load."""
