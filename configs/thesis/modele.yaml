config: thesis
dataset: FB15k
scorer: modele
margin: 1
learning_rate: 0.001
epochs: 100
