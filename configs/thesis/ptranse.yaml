# PTransE (Lin et al. 2015), with paths of two hops, composed by addition.
config: thesis/transe
chain_weight: 1
epochs: 150
evidence: ptranse
