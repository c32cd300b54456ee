# Node+LinkFeat (Toutanova and Chen 2015), with no embeddings.
dataset: FB15k
scorer: none
evidence: nodes+links
