config: thesis
dataset: FB15k
scorer: unstructured-dot
relation_weight: 0
epochs: 60
