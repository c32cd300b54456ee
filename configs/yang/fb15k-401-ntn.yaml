config: yang/fb15k-ntn
dataset: FB15k-401
epochs: 40
