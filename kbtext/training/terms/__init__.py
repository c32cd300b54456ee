"""The terms of the objective. Each samples its part of a batch and computes its losses."""
