"""Relation paths, their groundings in a graph, and rules made of them. No TensorFlow."""
