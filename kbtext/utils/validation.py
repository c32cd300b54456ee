"""Argument checks, and the conversion of pydantic's errors to kbtext's."""

import difflib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from pydantic import BaseModel, ValidationError

from kbtext.errors import InvalidArgumentError


def check_choice(name: str, value: object, choices: Sequence[object]) -> None:
    """Raise `InvalidArgumentError` unless the `value` of the argument `name` is in `choices`."""
    if value not in choices:
        expected = ", ".join(map(str, choices))
        raise InvalidArgumentError(f"{name}: expected one of {expected}; got {value!r}")


@contextmanager
def convert_validation_errors(
    model: type[BaseModel], source_locations: Mapping[str, str] | None = None
) -> Iterator[None]:
    """Raise a pydantic error in the block as `InvalidArgumentError`, with one line for each field.

    Args:
        model: The class being validated. Its fields are suggested for an unknown name.
        source_locations: The file and line from which a field's value was read, by field name.
    """
    try:
        yield
    except ValidationError as error:
        lines = (_format_error(x, model, source_locations or {}) for x in error.errors())
        raise InvalidArgumentError("\n".join(lines)) from None


def format_field_error(error: Any) -> str:
    """Format one of the `error` details of pydantic as the field's path and the cause."""
    message = error["msg"].removeprefix("Value error, ").replace("Input should be", "expected")
    return f"{'.'.join(map(str, error['loc']))}: {message}" if error["loc"] else message


def _format_error(error: Any, model: type[BaseModel], source_locations: Mapping[str, str]) -> str:
    if not error["loc"]:
        return format_field_error(error)
    name = error["loc"][0]
    prefix = f"{source_locations[name]}: " if name in source_locations else ""
    if error["type"] != "extra_forbidden":
        return f"{prefix}{format_field_error(error | {'loc': [name]})}; got {error['input']!r}"
    matches = difflib.get_close_matches(name, model.model_fields, n=1)
    return f"{prefix}{name}: no such setting" + (f"; did you mean {matches[0]}?" if matches else "")
