"""The limits on a request. They bound the time and the memory that one request can take."""

from kbtext.errors import InvalidArgumentError

MAX_BODY_BYTES = 4 << 20
MAX_BATCH_SIZE = 10_000
MAX_TOP_K = 1000
MAX_PATH_LENGTH = 10
MAX_ROWS = 100_000
MAX_EXPLAINED_ROWS = 10_000
MAX_PAGE_SIZE = 100

LARGE_BODY_MESSAGE = f"body: expected at most {MAX_BODY_BYTES:,} bytes"


def get_row_limit(*, explain: bool) -> int:
    """Return the maximum number of rows in a response."""
    return MAX_EXPLAINED_ROWS if explain else MAX_ROWS


def check_row_count(row_count: int, remedy: str, *, explain: bool) -> None:
    """Raise `InvalidArgumentError`, which ends in `remedy`, if `row_count` exceeds the limit."""
    if row_count > (limit := get_row_limit(explain=explain)):
        condition = " with explain" if explain else ""
        raise InvalidArgumentError(f"a response has at most {limit:,} rows{condition}: {remedy}")
