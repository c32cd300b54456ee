"""Sparse features of triples, called signals, with one module for each source of them."""
