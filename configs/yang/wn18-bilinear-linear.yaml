config: yang/fb15k-bilinear-linear
dataset: WN18
epochs: 300
