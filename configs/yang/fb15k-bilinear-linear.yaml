config: yang
dataset: FB15k
scorer: bilinear-linear
block_size: 128
