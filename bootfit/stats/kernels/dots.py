"""Dot products of a few rows of one matrix with a few of another, held in vector registers.

A block of replicates is a product that is long and thin. BLAS packs both sides first, and so runs it at half
its best rate. Here the operands are read where they lie. numba's vectoriser will not keep a tile of sums
in registers, so the loop is given to LLVM directly.
"""

from typing import Any

import numba
from llvmlite import binding, ir
from numba.core import cgutils
from numba.extending import intrinsic

_VECTOR_BITS = 512 if binding.get_host_cpu_features().get("avx512f") else 256
_INDEX, _SMALL, _BIT = ir.IntType(64), ir.IntType(32), ir.IntType(1)


def dots(height: int, width: int) -> Any:
    """A compiled f(sums, left, i, right, k, length), on matrices whose rows are contiguous, that does

    sums[i : i + height, k : k + width] += left[i : i + height, :length] @ right[k : k + width, :length].T

    `sums` are doubles. The other two are both doubles or both singles.
    """

    def typed(_context: Any, sums: Any, left: Any, i: Any, right: Any, k: Any, length: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, operands: Any) -> Any:
            _Tile(context, builder, signature.args, operands, height, width).emit()
            return context.get_dummy_value()

        return numba.void(sums, left, numba.int64, right, numba.int64, numba.int64), emit

    return intrinsic(typed)


class _Tile:
    def __init__(
        self, context: Any, builder: Any, types: Any, operands: Any, height: int, width: int
    ) -> None:
        self.context, self.builder, self.types, self.operands = context, builder, types, operands
        self.rows = [builder.add(operands[2], _INDEX(step)) for step in range(height)]
        self.columns = [builder.add(operands[4], _INDEX(step)) for step in range(width)]
        self.bits = types[1].dtype.bitwidth
        self.lanes = _VECTOR_BITS // self.bits
        self.zero = ir.VectorType(context.get_value_type(types[1].dtype), self.lanes)([0.0] * self.lanes)
        self.totals = [
            [cgutils.alloca_once_value(builder, self.zero) for _ in self.columns] for _ in self.rows
        ]

    def emit(self) -> None:
        builder, length = self.builder, self.operands[5]
        whole = builder.and_(length, _INDEX(-self.lanes))
        with cgutils.for_range_slice(builder, _INDEX(0), whole, _INDEX(self.lanes)) as (at, _):
            self._accumulate(at, None)
        with builder.if_then(builder.icmp_signed("<", whole, length)):
            self._accumulate(whole, builder.sub(length, whole))
        for row, totals in zip(self.rows, self.totals, strict=True):
            sums = self._across([builder.load(total) for total in totals])
            sums = builder.fpext(sums, ir.VectorType(ir.DoubleType(), len(totals)))
            target = builder.bitcast(self._address(0, row, self.columns[0]), sums.type.as_pointer())
            builder.store(builder.fadd(builder.load(target, align=8), sums), target, align=8)

    def _accumulate(self, at: Any, count: Any) -> None:
        builder = self.builder
        fused = self._declared(f"llvm.fmuladd.v{self.lanes}f{self.bits}", [self.zero.type] * 3)
        # The shorter side is the one held, which leaves AVX2 a register for the other.
        lefts = [self._load(self._address(1, row, at), count) for row in self.rows]
        for column, totals in zip(self.columns, zip(*self.totals, strict=True), strict=True):
            right = self._load(self._address(3, column, at), count)
            for left, total in zip(lefts, totals, strict=True):
                builder.store(builder.call(fused, [left, right, builder.load(total)]), total)

    def _load(self, address: Any, count: Any) -> Any:
        """A vector or, at the end of a row, its first `count` entries and then zeros."""
        builder = self.builder
        pointer = builder.bitcast(address, self.zero.type.as_pointer())
        if count is None:
            return builder.load(pointer, align=self.bits // 8)
        bits = builder.sub(builder.shl(_INDEX(1), count), _INDEX(1))
        mask = builder.bitcast(builder.trunc(bits, ir.IntType(self.lanes)), ir.VectorType(_BIT, self.lanes))
        operands = [pointer, _SMALL(self.bits // 8), mask, self.zero]
        name = f"llvm.masked.load.v{self.lanes}f{self.bits}.p0"
        return builder.call(self._declared(name, [operand.type for operand in operands]), operands)

    def _across(self, vectors: list[Any]) -> Any:
        """Make one vector of the vectors' sums, by adding neighbours until a sum has one lane."""
        width = len(vectors)
        while len(vectors) > 1:
            pairs = zip(vectors[::2], vectors[1::2], strict=True)
            vectors = [self._add_neighbours(first, second, self.lanes) for first, second in pairs]
        (vector,) = vectors
        while vector.type.count > width:
            vector = self._add_neighbours(vector, vector, vector.type.count // 2)
        return vector

    def _add_neighbours(self, first: Any, second: Any, count: int) -> Any:
        lanes = (ir.VectorType(_SMALL, count)(list(range(start, 2 * count, 2))) for start in (0, 1))
        return self.builder.fadd(*(self.builder.shuffle_vector(first, second, mask) for mask in lanes))

    def _address(self, operand: int, row: Any, column: Any) -> Any:
        kind = self.types[operand]
        array = self.context.make_array(kind)(self.context, self.builder, self.operands[operand])
        start = cgutils.get_item_pointer(self.context, self.builder, kind, array, [row, _INDEX(0)])
        return self.builder.gep(start, [column])

    def _declared(self, name: str, arguments: list[Any]) -> Any:
        signature = ir.FunctionType(self.zero.type, arguments)
        return cgutils.get_or_insert_function(self.builder.module, signature, name)
