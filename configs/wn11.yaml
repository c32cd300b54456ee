# TransE for triple classification on WN11.
dataset: WN11
scorer: transe
dim: 100
epochs: 20
validate_every: 5
valid_sample: 1000
