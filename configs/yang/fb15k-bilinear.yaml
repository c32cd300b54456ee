config: yang
dataset: FB15k
scorer: bilinear
block_size: 128
