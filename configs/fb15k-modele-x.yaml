# ModelE-X on FB15k, with a softmax loss, reciprocal relations and N3 regularization.
dataset: FB15k
dim: 400
unit_entities: false
init_scale: 0.1
square_scores: true
logit_scale: 10
n3: 0.0005
relation_weight: 0
epochs: 16
