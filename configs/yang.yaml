# The training procedure of Yang et al. (2015). Our source, a slide presentation of the paper, gives
# no settings, so these follow other accounts of the paper.
config: thesis
distance: l2
init_scale: 0.1
margin: 1
relation_weight: 0
relation_l2: 0.0001
optimizer: adagrad
learning_rate: 0.1
min_batches: 10
epochs: 100
valid_sample: 5000
