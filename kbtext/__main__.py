"""Dispatches `kbtext COMMAND`, which is equivalent to `python -m kbtext.COMMAND`."""

import argparse
import sys
from importlib import import_module

# The module and the one-line summary of each command.
_COMMANDS = {
    "train": ("kbtext.train", "train a model and evaluate it"),
    "tune": ("kbtext.tune", "search for hyperparameters, and write them as a recipe"),
    "evaluate": ("kbtext.evaluate", "compute ranking metrics on a run's valid or test triples"),
    "predict": ("kbtext.predict", "complete a triple or a relation path, or discover new facts"),
    "update": ("kbtext.update", "add entities, facts and descriptions without retraining"),
    "rules": ("kbtext.rules", "mine Horn rules from a run's graph"),
    "report": ("kbtext.report", "describe or compare runs on one HTML page"),
    "export": ("kbtext.export", "write embeddings and a SavedModel"),
    "align": ("kbtext.align.__main__", "build textual triples from documents"),
    "extract": ("kbtext.extract.__main__", "rank the relations that a sentence expresses"),
}


def main() -> None:
    """Import the command that `sys.argv[1]` names, and run it on the remaining arguments."""
    parser = argparse.ArgumentParser(
        "kbtext",
        description="Knowledge base completion from facts and text.",
        epilog="`kbtext COMMAND --help` lists a command's flags.",
    )
    subparsers = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, (_, summary) in _COMMANDS.items():
        subparsers.add_parser(name, help=summary)
    module_name, _ = _COMMANDS[parser.parse_args(sys.argv[1:2]).command]
    import_module(module_name).main(sys.argv[2:])


if __name__ == "__main__":
    main()
