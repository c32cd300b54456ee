config: yang/fb15k-distmult
dataset: FB15k-401
