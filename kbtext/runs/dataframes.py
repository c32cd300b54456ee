"""Converts the results of a run's methods to pandas DataFrames."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from kbtext.data.graph import COLUMN, Graph
from kbtext.errors import InvalidArgumentError
from kbtext.prediction.readable import format_reason, format_rule
from kbtext.prediction.results import Neighbor, Prediction, Rule
from kbtext.storage.checkpoint import Epoch

if TYPE_CHECKING:
    from pandas import DataFrame

_Record = dict[str, Any]
_EXPECTED = "a list of predictions, rules, neighbors or epochs, or the metrics of `evaluate`"


def build_dataframe(results: Iterable[Any] | Mapping[str, Any], graph: Graph) -> DataFrame:
    """Tabulate `results` with the display names of `graph`, as `Run.to_dataframe` describes."""
    try:
        import pandas
    except ImportError:
        raise ImportError("to_dataframe needs pandas: pip install pandas") from None

    if isinstance(results, Mapping) and "map" in results:
        return pandas.DataFrame(_list_metric_records(results))
    if not isinstance(results, Iterable):
        raise InvalidArgumentError(f"results: expected {_EXPECTED}; got {type(results).__name__}")
    records = []
    for index, result in enumerate(results):
        if isinstance(result, list):
            records += [{"query": index} | _build_record(row, graph) for row in result]
        else:
            records.append(_build_record(result, graph))
    if records:
        return pandas.DataFrame(records)
    placeholder = Prediction("", "", "", None, None, None)
    return pandas.DataFrame(columns=list(_build_record(placeholder, graph)))


def _build_record(result: object, graph: Graph) -> _Record:
    match result:
        case Prediction():
            record: _Record = {}
            for field in COLUMN:
                record |= _build_label_record(field, getattr(result, field), graph.get_names(field))
            reasons = [format_reason(reason, graph) for reason in result.reasons]
            return record | result._asdict() | {"reasons": reasons}
        case Rule():
            record = _build_label_record("relation", result.head[1], graph.relation_names)
            counts = {"support": result.support, "confidence": result.confidence}
            return record | {"rule": format_rule(result, graph)} | counts
        case Neighbor():
            record = _build_label_record("entity", result.entity, graph.entity_names)
            return record | result._asdict()
        case Epoch():
            valid = {f"valid_{name}": value for name, value in result.valid.items()}
            return {"epoch": result.number, "seconds": result.seconds, **result.losses, **valid}
    raise InvalidArgumentError(f"results: expected {_EXPECTED}; got {type(result).__name__} items")


def _build_label_record(title: str, label: str, names: Mapping[str, str]) -> _Record:
    return {title: label} | ({f"{title}_name": names.get(label)} if names else {})


def _list_metric_records(metrics: Mapping[str, Any]) -> Sequence[_Record]:
    return [
        {"task": task, "protocol": protocol, "average": average} | values
        for task in metrics["map"]
        for protocol in ("filtered", "raw")
        for average, values in metrics[task][protocol].items()
    ]
