"""The `repr` of a run."""

from kbtext.config import Settings
from kbtext.data.graph import Graph
from kbtext.runs.artifacts import RunArtifacts
from kbtext.storage.checkpoint import find_best_epoch


def format_run(settings: Settings, graph: Graph, artifacts: RunArtifacts) -> str:
    """Describe the data, the stages and the training of a run, without computing anything."""
    stages = [f"{settings.scorer} of dim {settings.dim}"]
    if artifacts.evidence:
        stages.append(f"evidence {settings.evidence}")
    stages += ["descriptions"] * bool(artifacts.retriever)
    stages += ["reranker"] * bool(artifacts.reranker) + ["refit"] * bool(artifacts.refit)
    lines = [
        f"Run on {settings.dataset or 'the sample'}",
        ", ".join(stages),
        repr(graph).strip("<>"),
    ]
    if history := artifacts.history:
        epoch = history[find_best_epoch(history) - 1]
        mrr = f", valid MRR {epoch.valid['mrr']:.4f} by the embeddings alone" if epoch.valid else ""
        lines.append(f"epoch {epoch.number} of {len(history)}{mrr}")
    return f"<{'\n  '.join(lines)}>"
