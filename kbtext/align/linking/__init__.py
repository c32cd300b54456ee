"""Entity linking: find the mentions of a dataset's entities in plain English text."""
