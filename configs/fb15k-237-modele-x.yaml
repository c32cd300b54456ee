# ModelE-X on FB15k-237, with a softmax loss, reciprocal relations and N3 regularization.
# init_head makes the relation's head vector r_h several times larger than its tail vector r_t.
# The squared distance is then dominated by its DistMult term, which N3 regularizes well.
dataset: FB15k-237
dim: 500
unit_entities: false
init_scale: 0.001
init_head: 10
square_scores: true
logit_scale: 0.1
negatives: 1024
n3: 0.01
relation_weight: 0
epochs: 26
valid_sample: 17535
patience: 8
