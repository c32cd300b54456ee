config: thesis
dataset: FB15k
dim: 500
epochs: 150
