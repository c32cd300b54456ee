"""The kernels' inner loops, written as LLVM IR because Numba's vectorizer keeps sums in memory.

A tile scores a few candidates against a panel of queries. A vector has one lane for each query, so
the candidates, which are many, need no repacking, and a tile's accumulators stay in registers.
A single query has a panel with one lane, and the same order of operations.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import accumulate
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils, config
from numba.core.codegen import get_host_cpu_features
from numba.extending import intrinsic

from kbtext.ops.constants import EPSILON
from kbtext.ranking.compilation import compile_kernel
from kbtext.utils.arrays import Float32Array

_CPU_FEATURES = get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
# The accumulators take half of the registers: 16 of AVX-512's 32, or 8 of AVX2's 16.
TILE_QUERIES, TILE_CANDIDATES = (32, 8) if "+avx512f" in _CPU_FEATURES else (16, 4)
DOT, NEGATED_SQRT, NEGATED_L1, NEGATED_L1_UNSCALED = range(4)

# This many floats of candidates are scored against every panel before the next ones are read.
_CACHED_FLOATS = 1 << 17
# For a single query. This many independent sums hide the latency of an addition.
_SINGLE_TILE_CANDIDATES = 8
_PREFETCH_OPTIONS = 0, 3, 1  # For reading, into every cache level, as data.
_FMA_FLAGS = ["contract"]  # Allows fusing a multiplication and an addition into one instruction.

Factors = tuple[Float32Array, ...]
"""Matrices whose concatenated columns form the rows of the queries, or of the candidates."""
_Value = Any  # An LLVM value, or Numba's view of an array.


class _TileBuilder:
    """Emits the instructions for one tile, whose first candidate has the index `start`."""

    def __init__(
        self, builder: Any, panel: _Value, factors: Sequence[_Value], start: _Value, lane_count: int
    ) -> None:
        self._lane_count, self._vector_type = lane_count, ir.VectorType(ir.FloatType(), lane_count)
        candidate_count = TILE_CANDIDATES if lane_count > 1 else _SINGLE_TILE_CANDIDATES
        self._builder, self._panel, self._start = builder, panel, start
        widths = (self._get_size(factor, 1) for factor in factors)
        offsets = accumulate(widths, builder.add, initial=cgutils.intp_t(0))
        # Each candidate factor, with the first row of the matching query factor in the panel.
        self._factors = list(zip(factors, offsets, strict=False))
        self._accumulators = [
            cgutils.alloca_once_value(builder, self._vector_type(None))
            for _ in range(candidate_count)
        ]

    def emit_dot(self) -> list[_Value]:
        for factor, offset in self._factors:
            self._accumulate_columns(factor, partial(self._emit_product, factor, offset))
        return [self._builder.load(accumulator) for accumulator in self._accumulators]

    def emit_negated_sqrt(self) -> list[_Value]:
        """Emit `-safe_sqrt(dot)`. The ordered comparison propagates NaN."""
        builder, floor = self._builder, self._vector_type([EPSILON] * self._lane_count)
        sums = self.emit_dot()
        clamped = [builder.select(builder.fcmp_ordered("<", x, floor), floor, x) for x in sums]
        return [builder.fneg(self._call_intrinsic("sqrt", x)) for x in clamped]

    def emit_negated_l1(self, *, is_unscaled: bool = False) -> list[_Value]:
        """`is_unscaled` means that the first candidate factor is 1, which saves a product."""
        builder, first, last = self._builder, self._factors[0], self._factors[-1]

        def emit_absolute_difference(candidate: int, column: _Value) -> _Value:
            if is_unscaled:
                left = self._load_queries(column)
            else:
                left = self._emit_product(*first, candidate, column)
            right = self._emit_product(*last, candidate, column)
            return self._call_intrinsic("fabs", builder.fsub(left, right, flags=_FMA_FLAGS))

        self._accumulate_columns(last[0], emit_absolute_difference)
        return [builder.fneg(builder.load(accumulator)) for accumulator in self._accumulators]

    def store_scores(self, vectors: Sequence[_Value], scores: _Value) -> None:
        """Transpose one vector per candidate into one row per query, by perfect shuffles."""
        if self._lane_count == 1:
            for candidate, vector in enumerate(vectors):
                column = self._builder.add(self._start, cgutils.intp_t(candidate))
                address = self._get_address(scores, cgutils.intp_t(0), column, vector.type)
                self._builder.store(vector, address, align=4)
            return
        lanes = [lane + offset for lane in range(TILE_QUERIES) for offset in (0, TILE_QUERIES)]
        halves, middle = (lanes[:TILE_QUERIES], lanes[TILE_QUERIES:]), TILE_CANDIDATES // 2
        for _ in range(middle.bit_length()):
            pairs = zip(vectors[:middle], vectors[middle:], strict=True)
            vectors = [self._shuffle_lanes(half, *pair) for pair in pairs for half in halves]
        for query in range(TILE_QUERIES):
            index, lane = divmod(query * TILE_CANDIDATES, TILE_QUERIES)
            vector = vectors[index]
            row = self._shuffle_lanes(range(lane, lane + TILE_CANDIDATES), vector, vector)
            address = self._get_address(scores, cgutils.intp_t(query), self._start, row.type)
            self._builder.store(row, address, align=4)

    def _accumulate_columns(
        self, factor: _Value, emit_term: Callable[[int, _Value], _Value]
    ) -> None:
        """Add `emit_term(candidate, column)` to each accumulator, for each column of `factor`."""
        builder = self._builder
        with cgutils.for_range(builder, self._get_size(factor, 1)) as loop:
            if self._lane_count == 1:
                self._prefetch_next_tile(factor, loop.index)
            for candidate, accumulator in enumerate(self._accumulators):
                term = emit_term(candidate, loop.index)
                total = builder.fadd(builder.load(accumulator), term, flags=_FMA_FLAGS)
                builder.store(total, accumulator)

    def _prefetch_next_tile(self, factor: _Value, column: _Value) -> None:
        """Fetch a part of the next tile's rows, since a single query is bound by memory."""
        builder, size = self._builder, cgutils.intp_t(_SINGLE_TILE_CANDIDATES)
        row, offset = builder.add(self._start, size), builder.mul(column, size)
        address = self._get_address(factor, row, offset, cgutils.int8_t)  # It cannot fault.
        function_type = ir.FunctionType(ir.VoidType(), [address.type, *[cgutils.int32_t] * 3])
        function = cgutils.get_or_insert_function(builder.module, function_type, "llvm.prefetch.p0")
        builder.call(function, [address, *map(cgutils.int32_t, _PREFETCH_OPTIONS)])

    def _emit_product(
        self, factor: _Value, offset: _Value, candidate: int, column: _Value
    ) -> _Value:
        """Multiply one element of `factor` by all queries. The row is clamped to the last one."""
        builder = self._builder
        row = builder.add(self._start, cgutils.intp_t(candidate))
        last_row = builder.sub(self._get_size(factor, 0), cgutils.intp_t(1))
        row = builder.select(builder.icmp_signed("<", row, last_row), row, last_row)
        address = self._get_address(factor, row, column, ir.VectorType(ir.FloatType(), 1))
        element = builder.load(address)
        broadcast = self._shuffle_lanes([0] * self._lane_count, element, element)
        queries = self._load_queries(builder.add(offset, column))
        return builder.fmul(broadcast, queries, flags=_FMA_FLAGS)

    def _load_queries(self, row: _Value) -> _Value:
        address = self._get_address(self._panel, row, cgutils.intp_t(0), self._vector_type)
        return self._builder.load(address, align=4)

    def _get_address(self, array: _Value, row: _Value, column: _Value, pointee: ir.Type) -> _Value:
        index = self._builder.add(self._builder.mul(row, self._get_size(array, 1)), column)
        return self._builder.bitcast(self._builder.gep(array.data, [index]), pointee.as_pointer())

    def _get_size(self, array: _Value, axis: int) -> _Value:
        return self._builder.extract_value(array.shape, axis)

    def _shuffle_lanes(self, lanes: Iterable[int], left: _Value, right: _Value) -> _Value:
        lanes = list(lanes)
        mask = ir.VectorType(cgutils.int32_t, len(lanes))(lanes)
        return self._builder.shuffle_vector(left, right, mask)

    def _call_intrinsic(self, name: str, x: _Value) -> _Value:
        function_type = ir.FunctionType(self._vector_type, [self._vector_type])
        symbol = f"llvm.{name}.v{self._lane_count}f32"
        function = cgutils.get_or_insert_function(self._builder.module, function_type, symbol)
        return self._builder.call(function, [x])


def _create_intrinsic(emit_scores: Callable[[_TileBuilder], list[_Value]]) -> Any:
    def generate_code(context: Any, builder: Any, signature: Any, values: Any) -> None:
        (panel, factors, start, scores, _), types = values, signature.args

        def view_array(array_type: Any, value: _Value) -> _Value:
            return context.make_array(array_type)(context, builder, value)

        factors = [view_array(types[1].dtype, x) for x in cgutils.unpack_tuple(builder, factors)]
        lane_count = types[4].literal_value
        tile = _TileBuilder(builder, view_array(types[0], panel), factors, start, lane_count)
        tile.store_scores(emit_scores(tile), view_array(types[3], scores))

    def resolve_types(
        context: Any, panel: Any, factors: Any, start: Any, scores: Any, lane_count: Any
    ) -> Any:
        return numba.void(panel, factors, start, scores, lane_count), generate_code

    return intrinsic(prefer_literal=True)(resolve_types)


_score_dot = _create_intrinsic(_TileBuilder.emit_dot)
_score_negated_sqrt = _create_intrinsic(_TileBuilder.emit_negated_sqrt)
_score_negated_l1 = _create_intrinsic(_TileBuilder.emit_negated_l1)
_score_unscaled_l1 = _create_intrinsic(partial(_TileBuilder.emit_negated_l1, is_unscaled=True))


# These functions are in this file because Numba invalidates a function's cache only when the file
# that defines the function changes.
@compile_kernel()
def score_all_pairs(
    formula: int, queries: Factors, candidates: Factors, start: int, end: int, candidate_count: int
) -> Float32Array:
    """Score the queries `start:end` against all candidates, padding both axes to whole tiles."""
    lane_count = 1 if end - start == 1 else TILE_QUERIES
    tile_size = _SINGLE_TILE_CANDIDATES if lane_count == 1 else TILE_CANDIDATES
    panels = _pack_panels(queries, start, end, lane_count)
    column_count = candidate_count + -candidate_count % tile_size
    scores = np.empty((len(panels) * lane_count, column_count), np.float32)
    chunk_size = tile_size * (1 + _CACHED_FLOATS // (tile_size * panels.shape[1]))
    for chunk_start in range(0, candidate_count, chunk_size):
        chunk_end = min(chunk_start + chunk_size, candidate_count)
        for index in range(len(panels)):
            panel, rows = panels[index], scores[index * lane_count :]
            for tile_start in range(chunk_start, chunk_end, tile_size):
                if lane_count == 1:
                    _score_tile(formula, panel, candidates, tile_start, rows, 1)
                else:
                    _score_tile(formula, panel, candidates, tile_start, rows, TILE_QUERIES)
    return scores


@numba.njit(inline="always")
def _score_tile(
    formula: int, panel: Any, candidates: Factors, start: int, scores: Any, lane_count: int
) -> None:
    """Call the tile of `formula`. `lane_count` must be a constant."""
    if formula == DOT:
        _score_dot(panel, candidates, start, scores, lane_count)
    elif formula == NEGATED_SQRT:
        _score_negated_sqrt(panel, candidates, start, scores, lane_count)
    elif formula == NEGATED_L1:
        _score_negated_l1(panel, candidates, start, scores, lane_count)
    else:
        _score_unscaled_l1(panel, candidates, start, scores, lane_count)


@compile_kernel()
def _pack_panels(factors: Factors, start: int, end: int, lane_count: int) -> Float32Array:
    """Transpose the queries `start:end` into the shape `(panel_count, width, lane_count)`."""
    width = 0
    for factor in factors:
        width += factor.shape[1]
    panels = np.empty((-((start - end) // lane_count), width, lane_count), np.float32)
    for query in range(len(panels) * lane_count):
        (panel_index, lane), column = divmod(query, lane_count), 0
        for factor in factors:
            for value in factor[min(start + query, len(factor) - 1)]:
                panels[panel_index, column, lane] = value
                column += 1
    return panels


@compile_kernel(fastmath=set(_FMA_FLAGS))
def compute_row_dots(left: Float32Array, right: Float32Array) -> Float32Array:
    """Compute row-wise dot products with a tile's rounding, so a self-distance cancels exactly."""
    sums, last_row = np.empty(len(left), np.float32), len(left) - 1
    # Four independent accumulators hide the latency of an addition.
    for i in range(0, len(left), 4):
        j, k, m = min(i + 1, last_row), min(i + 2, last_row), min(i + 3, last_row)
        a = b = c = d = np.float32(0)
        for column in range(left.shape[1]):
            a += left[i, column] * right[i, column]
            b += left[j, column] * right[j, column]
            c += left[k, column] * right[k, column]
            d += left[m, column] * right[m, column]
        sums[i], sums[j], sums[k], sums[m] = a, b, c, d
    return sums
