config: yang/fb15k-distmult
dataset: WN18
epochs: 300
