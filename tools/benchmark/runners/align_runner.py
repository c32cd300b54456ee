"""Align a synthetic corpus with kbtext's command, or with a baseline that parses whole pages.

Each is timed as a whole process. `job.data` is the dataset, and `job.text` is the corpus directory.
"""

from collections import Counter
from functools import partial
from importlib.metadata import version
from pathlib import Path

import protocol
from protocol import Job, Result

VERSION = f"spaCy {version('spacy')}"


def run_align_command(job: Job, *, workers: int) -> Result:
    from kbtext.align.__main__ import main

    corpus_flags = ["--warc", job.text, "--facc1", job.text]
    main(["--dataset", job.data, *corpus_flags, "--workers", str(workers), "--out", "text.tsv"])
    return Result(note=f"`--workers {workers}`", version=VERSION)


def parse_whole_pages(job: Job) -> Result:
    """Use kbtext's page reader, parser and paths, so that only the amount parsed differs."""
    from kbtext.align.clueweb.facc1 import get_segment_name, read_annotations
    from kbtext.align.clueweb.pages import read_pages
    from kbtext.align.counters import Counters
    from kbtext.align.parser import load_parser
    from kbtext.align.paths import find_mention_paths
    from kbtext.align.sentences import Sentence, locate_mentions
    from kbtext.data.datasets import load_dataset

    nlp, entities = load_parser("en_core_web_sm"), set(load_dataset(job.data).entities)
    counts = Counter()
    for warc in sorted(Path(job.text).glob("*.warc.gz")):
        annotations_path = warc.with_name(f"{get_segment_name(warc)}.anns.tsv")
        annotations = read_annotations(annotations_path, entities, 0.5, Counters())
        pages = read_pages(warc, annotations, Counters())
        for doc, mentions in nlp.pipe(pages, as_tuples=True, batch_size=4):
            page = Sentence(doc.text, doc, locate_mentions(mentions, doc))
            paths = find_mention_paths(page, max_arcs=5)
            counts.update((head.entity, path, tail.entity) for head, path, tail in paths)
    lines = ("\t".join([*triple, f"{count}\n"]) for triple, count in sorted(counts.items()))
    Path("text.tsv").write_text("".join(lines), encoding="utf-8")
    return Result(note="the parser alone, on every annotated page", version=VERSION)


if __name__ == "__main__":
    protocol.run_job(
        {
            "align": partial(run_align_command, workers=1),
            "align_in_two": partial(run_align_command, workers=2),
            "parse_whole_pages": parse_whole_pages,
        }
    )
