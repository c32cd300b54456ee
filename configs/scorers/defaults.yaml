# Per-scorer defaults. They override the general defaults; a recipe and flags override them.
# A sum of scorers merges its members' defaults, later ones taking precedence, and uses the
# smallest dim.

modele-x:
  unit_entities: true
  logit_scale: 20
  logit_offset: 10
  init_scale: 1

modele-xl: &projection
  dim: 50
  block_size: 32
  negatives: 128
  relation_negatives: 4
  unit_entities: true
  logit_scale: 10
  logit_offset: 10
  init_scale: 0.1
  init_identity: true

modele:
  n3: 0.01

transe: &translation
  unit_entities: true
  logit_scale: 10
  logit_offset: 10
  init_scale: 0.1

transh:
  <<: *translation
  relation_negatives: 8

transr: *projection

stranse: *projection

structured-embedding: *projection

rotate:
  <<: *translation
  dim: 200

distmult:
  dim: 200
  n3: 0.02

complex:
  dim: 200
  n3: 0.01

bilinear: &bilinear
  dim: 100
  block_size: 32
  relation_negatives: 4
  init_scale: 0.1
  dropout: 0.2

unstructured:
  <<: *translation
  relation_weight: 0

unstructured-dot:
  n3: 0.01
  relation_weight: 0

bilinear-linear: *bilinear

single-layer:
  <<: *bilinear
  slices: 16
  negatives: 128

ntn:
  <<: *bilinear
  dim: 50
  negatives: 128

# Every triple scores 0, so only evidence determines the ranking.
none:
  dim: 1
  negatives: 1
  relation_weight: 0
  epochs: 1
  valid_sample: 1
  evidence: nodes+links
