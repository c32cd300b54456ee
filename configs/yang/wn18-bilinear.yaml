config: yang/fb15k-bilinear
dataset: WN18
epochs: 300
