"""Helpers for arrays, files, threads and the process."""
