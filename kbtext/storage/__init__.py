"""The run directory and the checkpoint format."""
