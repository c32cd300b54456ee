"""Align ClueWeb pages by their FACC1 annotations, one WARC file at a time."""
