config: thesis
dataset: FB15k
dim: 200
epochs: 150
