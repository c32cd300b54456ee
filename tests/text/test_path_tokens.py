import random
from collections import Counter

import numpy as np
import pyarrow as pa
import pytest

from kbtext.text.path_tokens import tokenize_paths, tokenize_whole_paths


def tokenize_segments(*paths, max_tokens=20, min_count=1):
    strings = pa.array([":".join(["[XXX]", *path, "[YYY]"]) for path in paths])
    return tokenize_paths(strings, max_tokens=max_tokens, min_count=min_count)


def decode_rows(tokens):
    return [[tokens.vocabulary[token_id] for token_id in row if token_id] for row in tokens.ids]


def test_tokenize_paths_pads_on_the_right_to_the_longest_path():
    tokens = tokenize_segments(["<-nsubj>", "Founded", "<dobj>"], ["<nmod:poss>"])
    assert decode_rows(tokens) == [
        ["[XXX]", "<-nsubj>", "founded", "<dobj>", "[YYY]"],
        ["[XXX]", "<nmod:poss>", "[YYY]"],
    ]
    assert tokens.ids[1, 3:].tolist() == [0, 0]
    assert tokens.ids.shape == (2, 5)
    assert tokens.ids.dtype == tokens.reversed_ids.dtype == np.int32


@pytest.mark.parametrize("word", ["10:30", ":", "<", ">", ":<", ">:", "<3", "new york", "zürich"])
def test_tokenize_paths_accepts_any_characters_in_a_word(word):
    tokens = tokenize_segments(["<a>", word, "<b>"])
    assert decode_rows(tokens) == [["[XXX]", "<a>", word, "<b>", "[YYY]"]]


@pytest.mark.parametrize("word", ["<b>", "<->", "[PAD]", "[UNK]"])
def test_tokenize_paths_distinguishes_words_from_arcs_and_reserved_tokens(word):
    tokens = tokenize_segments(["<b>", word, "<b>"])
    token_id = tokens.ids[0, 2]
    assert tokens.reversed_ids[token_id] == token_id > 3


def test_reversed_ids_in_reverse_order_give_the_reversed_path():
    tokens = tokenize_segments(["<-nsubj>", "founded", "<dobj>"])
    reversed_path = [tokens.vocabulary[x] for x in tokens.reversed_ids[tokens.ids[0]][::-1]]
    assert reversed_path == ["[XXX]", "<-dobj>", "founded", "<nsubj>", "[YYY]"]
    assert tokens.reversed_ids[tokens.reversed_ids].tolist() == list(range(len(tokens.vocabulary)))
    assert tokens.reversed_ids[:2].tolist() == [0, 1]


def test_tokenize_paths_truncates_the_middle_of_a_long_path():
    tokens = tokenize_segments(["<a>", "one", "<b>", "two", "<c>", "three", "<d>"], max_tokens=6)
    assert decode_rows(tokens) == [["[XXX]", "<a>", "one", "three", "<d>", "[YYY]"]]


def test_tokenize_paths_counts_a_word_once_per_path_ignoring_case():
    tokens = tokenize_segments(
        ["<a>", "rare", "<a>", "Rare", "<a>"],
        ["<a>", "Common", "<a>"],
        ["<b>", "common", "<a>"],
        min_count=2,
    )
    assert [row[2] for row in decode_rows(tokens)] == ["[UNK]", "common", "common"]
    assert tokens.ids[0, 2] == 1


def test_vocabulary_has_the_most_frequent_words_for_any_order_and_chunk_size(monkeypatch):
    rng = random.Random(0)
    words = [f"w{index}" for index in range(40)]
    paths = sorted({("<a>", rng.choice(words), "<a>", rng.choice(words), "<-a>") for _ in words})
    counts = Counter(word for path in paths for word in {path[1], path[3]})
    expected = sorted(counts, key=lambda word: (-counts[word], word))[:10]

    monkeypatch.setattr("kbtext.text.tokens._MAX_VOCABULARY_SIZE", 16)
    unchunked = tokenize_segments(*paths)
    assert unchunked.vocabulary[6:] == expected
    monkeypatch.setattr("kbtext.text.path_tokens._PATH_CHUNK_SIZE", 7)
    chunked = tokenize_segments(*reversed(paths))
    assert chunked.vocabulary == unchunked.vocabulary
    assert np.array_equal(chunked.ids[::-1], unchunked.ids)


def test_tokenize_whole_paths_gives_each_path_and_its_reverse_a_token():
    paths = [
        "[XXX]:<-nsubj>:met:<dobj>:[YYY]",
        "[XXX]:<-dobj>:met:<nsubj>:[YYY]",
        "[XXX]:<a>:[YYY]",
    ]
    tokens = tokenize_whole_paths(pa.array(paths))
    assert len({*tokens.ids.ravel(), *tokens.reversed_ids[tokens.ids].ravel()} - {0, 1}) == 6
    new_tokens = tokenize_whole_paths(pa.array(["[XXX]:<new>:[YYY]", paths[1]]), tokens.vocabulary)
    assert new_tokens.ids.tolist() == [[1], tokens.ids[1].tolist()]
