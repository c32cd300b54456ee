"""Models that are fitted to held-out triples, on top of the embedding scores."""
