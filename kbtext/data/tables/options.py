"""The user's instructions for reading a table."""

from dataclasses import dataclass, replace
from typing import Self

from kbtext.data.tables.column_selection import FACTS, parse_column_selection
from kbtext.errors import InvalidArgumentError

_DELIMITER_ALIASES = {"tab": "\t", r"\t": "\t", "space": " "}


@dataclass(frozen=True)
class ReadOptions:
    """The settings of the same names. An invalid value raises `InvalidArgumentError`.

    Attributes:
        columns: The head, relation and tail columns of facts, by name or by position from 1,
            joined by commas. Two columns are a head and a tail. Entries for other tables, such as
            `names=id,title`, are separated by semicolons.
        delimiter: The field separator of text files, which is otherwise detected.
        encoding: The encoding of text files, which is otherwise UTF-8.
        annotations: Whether to read more than the three labels of each fact.
    """

    columns: str | None = None
    delimiter: str | None = None
    encoding: str | None = None
    annotations: bool = True

    def __post_init__(self) -> None:
        parse_column_selection(self.columns)
        character = self.delimiter_character
        if character is not None and not (
            len(character) == 1 and character.isascii() and character not in '"\r\n\0'
        ):
            raise InvalidArgumentError(
                f"delimiter: expected one ASCII character, tab or space; got {self.delimiter!r}"
            )
        try:
            "a".encode("utf-8" if self.encoding is None else self.encoding)
        except LookupError, ValueError:
            raise InvalidArgumentError(
                f"encoding: expected a name such as utf-16 or cp1252; got {self.encoding!r}"
            ) from None

    @property
    def column_names(self) -> list[str]:
        """The headings or positions that `columns` gives for the table being read."""
        return parse_column_selection(self.columns).get(FACTS, [])

    @property
    def delimiter_character(self) -> str | None:
        """The character that `delimiter` names."""
        return _DELIMITER_ALIASES.get(self.delimiter or "", self.delimiter)

    def drop_columns(self) -> Self:
        """Return the options for a table whose columns `columns` cannot select."""
        return replace(self, columns=None)

    def select_table(self, table_name: str) -> ReadOptions:
        """Return the options for the table that an entry such as `names=id,title` applies to."""
        return _NamedTableOptions(
            self.columns, self.delimiter, self.encoding, self.annotations, table_name
        )


@dataclass(frozen=True)
class _NamedTableOptions(ReadOptions):
    table_name: str = FACTS

    @property
    def column_names(self) -> list[str]:
        return parse_column_selection(self.columns).get(self.table_name, [])


DEFAULT_OPTIONS = ReadOptions()
