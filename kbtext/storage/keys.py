"""The keys of run directory format 1.

Released runs contain these strings, so none may change without a migration. They are independent of
the names of fields and variables.
"""

# run.json
FORMAT_VERSION = "format_version"
FINGERPRINT = "fingerprint"
SETTINGS = "settings"
CHECKSUMS = "checksums"  # Optional. Its keys are file names, SETTINGS and RUN_ID.
RUN_ID = "run_id"

# labels.json, text.npz and sentences.arrow. Each maps an attribute to its stored key.
LABELS = {
    "entities": "entities",
    "relations": "relations",
    "entity_names": "entity_names",
    "relation_names": "relation_names",
    "entity_types": "entity_types",
}
TEXT_ARRAYS = {"heads": "heads", "tails": "tails", "path_ids": "path_ids", "counts": "counts"}
PATH_COLUMN = "path"
SENTENCE_COLUMN = "sentence"
SPAN_COLUMNS = ("head_start", "head_end", "tail_start", "tail_end")

# splits.npz holds each split under its name, and these optional arrays.
TRAIN_WEIGHTS = "train_weights"
IS_OWN_SPLIT = "own_split"  # Only if kbtext chose the test split.
BACKGROUND = "background"  # Only for an inference graph.

# checkpoint.npz holds HISTORY as JSON, and each weight as "GROUP/WEIGHT".
HISTORY = "history"
EPOCH = {"number": "number", "seconds": "seconds", "losses": "losses", "valid": "valid"}
LAST_WEIGHTS = "last"
ACCUMULATORS = "squares"
AVERAGED_WEIGHTS = "mean"
BEST_WEIGHTS = "best"

# Weights, in checkpoint.npz and reader.npz.
ENTITIES = "entities"  # The vectors that the scorer receives.
ENTITY_INPUTS = "inputs"  # The trainable table, if a projection or tanh follows it.
ENTITY_PROJECTION = "input_map"
RELATIONS = "relations"
WORDS = "words"
CONVOLUTION_KERNEL = "kernel"
CONVOLUTION_BIAS = "bias"
ENCODER_PROJECTION = "map_{parameter_index}_{layer_index}"
ENCODER_BIAS = "offset_{parameter_index}"
CLASSIFIER_KERNEL = "map"
CLASSIFIER_BIAS = "offset"
CLASSIFIER_VOCABULARY = "vocabulary"

# evidence.npz holds each array of a signal as "SIGNAL/ARRAY".
SIGNAL_NAMES = "signals"
SIGNAL_WEIGHTS = "weights"
CROSS_VALIDATED_MRR = "held_out_mrr"
BASELINE_FACT_COUNT, BASELINE_DEGREES = "baseline_fact_count", "baseline_degrees"
SIGNAL_TRIPLES = "triples"
SIGNAL_VALUES = "values"
SIGNAL_REASONS = "reasons"
RULE_PARAMETERS = "parameters"
RULE_HEADS = "heads"
RULE_BODIES = "chains"
RULE_SUPPORTS = "supports"
RULE_BODY_SIZES = "sizes"
STATED_SIGNAL = "text: stated"
MENTION_SIGNALS = {"head": "mentions: by head", "tail": "mentions: by tail"}
CORRECTION_SUFFIX = ", own share"

# retriever.npz
DESCRIPTION_VECTORS = "vectors"
DESCRIPTION_MEAN = "mean"
RETRIEVER_WEIGHTS = ("query_in", "query_out", "candidate_in", "candidate_out", "by_relation")
MIXTURE = "mixture"
UNTRAINED_VECTORS = "untrained"  # The last rows of the entity table.

# reranker.npz and probability.npz each hold a network.
NETWORK_STANDARDIZATION = ("mean", "scale")
RELATION_ROWS = "relation_rows"
NETWORK_WEIGHTS = ("first_kernel", "second_kernel", "shared", "by_relation")
SCORE_SCALE = "score_scale"
DIRECTIONS = "directions"
LINK = "link"
LOGIT_SHIFTS = "logit_shifts"
ODDS_SUMS = "odds_sums"

# The manifest that replaces an entity table in the checkpoint of a sharded run.
SHARD_COLUMN_COUNT, SHARD_FILES = "column_count", "files"
SHARD_FILE_FIELDS = "name", "row_count", "checksum"
ENTITY_TABLES = ENTITIES, ENTITY_INPUTS
"""The weights that have a row for each entity."""
