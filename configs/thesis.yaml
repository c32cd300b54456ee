# The training procedure of Rosset's thesis (2017), chapter 4. It sets every setting that has a
# per-scorer default, except block_size and evidence, so that it is the same under any --scorer.
dim: 100
distance: l1
slices: 4
reciprocal: false
unit_entities: true
init_scale: 0.5
init_identity: false

loss: margin
margin: 0.2
logit_scale: 1
logit_offset: 0
shared_negatives: false
negatives: 1
relation_negatives: 1
relation_weight: 1
relation_l2: 0.01
n3: 0
dropout: 0

optimizer: sgd
learning_rate: 0.01
# Together, these make each batch one hundredth of the training set.
batch_size: 1000000
min_batches: 100
epochs: 500
validate_every: 10
patience: 3
valid_sample: 10000
