config: thesis
dataset: FB15k
scorer: bilinear
dim: 50
init_scale: 0.1
block_size: 64
relation_l2: 0.0001
