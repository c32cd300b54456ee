"""Scores, ranks and top-k lists over all candidates. Start at `ranker.Ranker`."""
