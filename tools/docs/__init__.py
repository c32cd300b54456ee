"""Generates the reference pages that derive from the code."""
