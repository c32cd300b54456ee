config: yang
dataset: FB15k
scorer: transe
square_scores: true
