config: yang/fb15k-transe
dataset: FB15k-401
