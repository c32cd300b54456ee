config: thesis
dataset: FB15k
scorer: distmult
relation_l2: 0.0001
