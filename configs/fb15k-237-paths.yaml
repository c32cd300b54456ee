# Compositional training (Guu et al. 2015), for any scorer whose relations compose.
dataset: FB15k-237
dim: 100
epochs: 8
path_weight: 0.5
