dataset: CoDEx-S
text: codex-s-text.tsv
evidence: text
