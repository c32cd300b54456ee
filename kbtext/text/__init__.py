"""Tokenizers for dependency paths and sentences, and the models that read their tokens."""
