config: yang
dataset: FB15k
scorer: ntn
block_size: 128
