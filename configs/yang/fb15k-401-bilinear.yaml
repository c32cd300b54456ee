config: yang/fb15k-bilinear
dataset: FB15k-401
