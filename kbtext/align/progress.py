"""Report the progress of a loop."""

from collections.abc import Iterable, Iterator

from kbtext.utils.progress import ProgressCallback


def track_progress[Item](
    items: Iterable[Item], item_count: int, description: str, progress: ProgressCallback | None
) -> Iterator[Item]:
    """Yield `items`, calling `progress` at the start and after each one has been consumed."""
    if progress:
        progress(0.0, description)
    for completed_count, item in enumerate(items, start=1):
        yield item
        if progress:
            progress(completed_count / item_count, description)
