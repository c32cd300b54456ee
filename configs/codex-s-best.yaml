config: codex-s-text
evidence: text+nodes+links+paths+rules
