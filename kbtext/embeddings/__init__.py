"""Entity and relation representations, and their sparse optimizers."""
