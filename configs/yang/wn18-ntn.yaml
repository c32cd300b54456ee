config: yang/fb15k-ntn
dataset: WN18
epochs: 100
