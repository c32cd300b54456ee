# Create the text file first:
# kbtext align --dataset CoDEx-S --extracts CoDEx-S/extracts.tsv.gz --out codex-s-text.tsv
config: codex-s-kb
dim: 400
relation_weight: 0.125
epochs: 20
average_weights: false
text: codex-s-text.tsv
evidence: text
text_batch_size: 512
