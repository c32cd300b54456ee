dataset: FB15k-237
scorer: complex
dim: 1000
n3: 0.06
near_negatives: 2
relation_weight: 4
relation_negatives: 237
inverse_negatives: true
batch_size: 512
epochs: 36
average_weights: true
validate_every: 6
valid_sample: 17535
evidence: nodes+peers+paths+rules
# No valid or test pair is linked in train. Evidence weights fitted on valid would learn that bias.
evidence_fit: train
