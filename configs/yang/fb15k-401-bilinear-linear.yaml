config: yang/fb15k-bilinear-linear
dataset: FB15k-401
