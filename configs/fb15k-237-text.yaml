# ModelE-X with text, with default settings except for fewer epochs.
dataset: FB15k-237
epochs: 12
validate_every: 3
text: fb15k-237-text.tsv
evidence: text
