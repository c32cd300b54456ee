config: yang
dataset: FB15k
scorer: distmult
