config: yang/fb15k-transe
dataset: WN18
epochs: 300
