"""The types and names that a table of facts has beside its heads and tails."""

import logging
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from kbtext.data.graph import SIDES, Graph
from kbtext.errors import InvalidDataError

log = logging.getLogger(__name__)


def qualify_ids_by_type(facts: pa.Table) -> pa.Table:
    """Rename each entity to `type:id` if the ids are numbers that several types share."""
    if not {"head_type", "tail_type"}.issubset(facts.column_names):
        return facts
    pairs = _list_distinct_pairs(facts, SIDES, "type")
    counts = pc.value_counts(pairs["label"])
    shared_ids = counts.field("values").filter(pc.greater(counts.field("counts"), 1))
    if not len(shared_ids):
        return facts
    example = shared_ids[0].as_py()
    if not pc.all(pc.utf8_is_decimal(shared_ids)).as_py():
        log.warning(
            "%s labels, such as %r, have several types. Each is read as one entity.",
            *(f"{len(shared_ids):,}", example),
        )
        return facts
    log.warning("Ids such as %s occur under several types, so entities are named type:id", example)
    for side in SIDES:
        types = facts[f"{side}_type"]
        if types.null_count or pc.any(pc.equal(types, "")).as_py():
            raise InvalidDataError(
                f"the id {example} occurs under several types, so every {side} needs a type"
            )
        labels = pc.binary_join_element_wise(types, facts[side], ":")
        facts = facts.set_column(facts.column_names.index(side), side, labels)
    return facts


def add_attributes(graph: Graph, facts: pa.Table) -> Graph:
    """Return `graph` with the types and names in the columns of `facts`."""

    def group_values(fields: tuple[str, ...], attribute: str) -> dict[str, list[str]]:
        pairs = _list_distinct_pairs(facts, fields, attribute)
        labels = set(graph.entities if fields == SIDES else graph.relations) if len(pairs) else ()
        values: dict[str, list[str]] = {}
        for label, value in zip(*(column.to_pylist() for column in pairs.columns), strict=True):
            if label in labels:
                values.setdefault(label, []).append(value)
        return values

    return replace(
        graph,
        entity_types=group_values(SIDES, "type"),
        entity_names={label: x[0] for label, x in group_values(SIDES, "name").items()},
        relation_names={label: x[0] for label, x in group_values(("relation",), "name").items()},
    )


def _list_distinct_pairs(facts: pa.Table, fields: tuple[str, ...], attribute: str) -> pa.Table:
    names = ["label", "value"]
    tables = [
        facts.select([field, f"{field}_{attribute}"]).rename_columns(names)
        for field in fields
        if f"{field}_{attribute}" in facts.column_names
    ]
    if not tables:
        return pa.table([[], []], names)
    pairs = pa.concat_tables(tables).filter(pc.field("value") != "")
    # The order of groups is undefined, and the first name of a label is the one that is shown.
    pairs = pairs.append_column("row", pa.arange(0, len(pairs)))
    return pairs.group_by(names).aggregate([("row", "min")]).sort_by("row_min").select(names)
