config: thesis
dataset: FB15k
dim: 300
epochs: 150
