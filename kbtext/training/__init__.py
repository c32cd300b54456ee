"""The joint model, its objective, its input pipeline and its training loop."""
