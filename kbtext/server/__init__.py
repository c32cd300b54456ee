"""The HTTP API of a run, and the page on which its facts are explored and reviewed."""
