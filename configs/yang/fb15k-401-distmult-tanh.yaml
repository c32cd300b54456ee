config: yang/fb15k-401-distmult
tanh_entities: true
unit_entities: false
