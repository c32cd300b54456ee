dataset: CoDEx-S
scorer: complex
dim: 400
negatives: 2034
n3: 0.006
relation_weight: 0.125
epochs: 20
validate_every: 4
