config: thesis
dataset: FB15k
scorer: transe
init_scale: 0.05
margin: 2
learning_rate: 0.001
epochs: 200
