"""Small matrices for kernels, held in registers, whose shape is known at compile time.

`a @ b.T + c` on a `Mat` is unrolled into scalar arithmetic, so a Kalman update reads like its
formulas, costs nanoseconds, and is written once for any dimension. Shapes come from the array
fields of records (`load`) or from another matrix: an argument named `like`, `rows_like` or
`columns_like` only lends its number of rows. Vectors are columns. A `Mat` exists only inside
kernels; it has `+`, `-`, `@`, `.T`, `*` by a scalar, `m[i, j]` and `len(m)`.
"""

import inspect
import operator
from collections.abc import Callable
from functools import reduce
from typing import Any, TypeAlias

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AttributeTemplate, infer_getattr
from numba.extending import lower_builtin, lower_getattr, models, register_model, type_callable

Mat: TypeAlias = Any
Shape: TypeAlias = tuple[int, int]
Grid: TypeAlias = list[list["_Scalar"]]

_DOUBLE = ir.DoubleType()
_INDEX = ir.IntType(64)
_FLAGS = ("nsz",)


class _MatType(types.Type):
    def __init__(self, shape: Shape) -> None:
        self.shape = shape
        super().__init__(f"Mat{shape[0]}x{shape[1]}")


@register_model(_MatType)
class _MatModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _MatType) -> None:
        super().__init__(manager, kind, ir.ArrayType(_DOUBLE, kind.shape[0] * kind.shape[1]))


class _Scalar:
    """A float in the code being generated; arithmetic on it emits instructions."""

    def __init__(self, builder: Any, value: Any) -> None:
        self.builder = builder
        self.value = _DOUBLE(value) if isinstance(value, float) else value

    def _emit(self, name: str, other: "_Scalar") -> "_Scalar":
        emit = getattr(self.builder, name)
        return _Scalar(self.builder, emit(self.value, other.value, flags=_FLAGS))

    def __add__(self, other: "_Scalar") -> "_Scalar":
        return self._emit("fadd", other)

    def __sub__(self, other: "_Scalar") -> "_Scalar":
        return self._emit("fsub", other)

    def __mul__(self, other: "_Scalar") -> "_Scalar":
        return self._emit("fmul", other)

    def constant(self, value: float) -> "_Scalar":
        return _Scalar(self.builder, float(value))

    def reciprocal(self) -> "_Scalar":
        return self.constant(1)._emit("fdiv", self)

    def if_positive(self, then: "_Scalar") -> "_Scalar":
        """Return `then` where this is positive, and otherwise zero."""
        positive = self.builder.fcmp_ordered(">", self.value, _DOUBLE(0))
        return _Scalar(self.builder, self.builder.select(positive, then.value, _DOUBLE(0)))

    def sqrt(self) -> "_Scalar":
        function = self.builder.module.declare_intrinsic("llvm.sqrt", [_DOUBLE])
        return _Scalar(self.builder, self.builder.call(function, [self.value]))


class _Memory:
    """An array of floats in the code being generated."""

    def __init__(self, context: Any, builder: Any, kind: Any, value: Any) -> None:
        self._context, self._builder, self.kind = context, builder, kind
        self._array = context.make_array(kind)(context, builder, value)

    def _pointer(self, corner: tuple[Any, ...], row: int, column: int) -> Any:
        offsets = (row, column)[: self.kind.ndim]
        starts = corner or (_INDEX(0),) * len(offsets)
        index = [self._builder.add(a, _INDEX(b)) for a, b in zip(starts, offsets, strict=True)]
        return cgutils.get_item_pointer(self._context, self._builder, self.kind, self._array, index)

    def read(self, corner: tuple[Any, ...], shape: Shape) -> Grid:
        builder = self._builder
        return _grid(
            shape, lambda i, j: _Scalar(builder, builder.load(self._pointer(corner, i, j)))
        )

    def write(self, corner: tuple[Any, ...], m: Grid) -> None:
        for i, row in enumerate(m):
            for j, entry in enumerate(row):
                self._builder.store(entry.value, self._pointer(corner, i, j))


def _grid(shape: Shape, entry: Callable[[int, int], _Scalar]) -> Grid:
    return [[entry(i, j) for j in range(shape[1])] for i in range(shape[0])]


def _unpack(context: Any, builder: Any, kind: Any, value: Any) -> Any:
    if isinstance(kind, _MatType):
        columns = kind.shape[1]
        return _grid(
            kind.shape, lambda i, j: _Scalar(builder, builder.extract_value(value, i * columns + j))
        )
    if isinstance(kind, types.Array):
        return _Memory(context, builder, kind, value)
    if isinstance(kind, types.BaseTuple):
        items = cgutils.unpack_tuple(builder, value)
        return [_unpack(context, builder, *item) for item in zip(kind, items, strict=True)]
    if isinstance(kind, types.Integer):
        return context.cast(builder, value, kind, types.int64)
    return _Scalar(builder, context.cast(builder, value, kind, types.float64))


def _pack(context: Any, builder: Any, result: Any) -> Any:
    if isinstance(result, list):
        return cgutils.pack_array(builder, [entry.value for row in result for entry in row])
    if result is None:
        return context.get_dummy_value()
    return result.value if isinstance(result, _Scalar) else result


def _operation(
    result: Callable[..., Any], *kinds: Any, spelt: Any = None
) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Make a function over grids of `_Scalar` callable in kernels, or as the operator `spelt`.

    `result` gets the arguments' types and returns the result's type or shape, or something
    false if the arguments do not fit.
    """

    def register(generate: Callable[..., Any]) -> Callable[..., Any]:
        def infer(*arguments: Any) -> Any:
            fits = len(arguments) == len(kinds) and all(map(isinstance, arguments, kinds))
            kind = fits and result(*arguments)
            if kind is False:
                return None
            return _MatType(kind) if isinstance(kind, tuple) else kind

        infer.__signature__ = inspect.signature(generate)  # type: ignore[attr-defined]

        def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            pairs = zip(signature.args, values, strict=True)
            return _pack(
                context, builder, generate(*(_unpack(context, builder, *p) for p in pairs))
            )

        for name in spelt or (generate,):
            type_callable(name)(lambda _: infer)
            lower_builtin(name, *kinds)(lower)
        return generate

    return register


def _shape(m: Grid) -> Shape:
    return len(m), len(m[0])


def _same(a: Any, b: Any) -> Any:
    return a.shape == b.shape and a


def _square(m: Any) -> Any:
    return m.shape[0] == m.shape[1] and m


def _field_shape(field: Any) -> Shape:
    return field.shape[0], (*field.shape, 1)[1]


_M, _INT, _FLOAT, _ARRAY = _MatType, types.Integer, types.Float, types.Array


@_operation(_same, _M, _M, spelt=(operator.add, operator.iadd))
def _add(a: Grid, b: Grid) -> Grid:
    return _grid(_shape(a), lambda i, j: a[i][j] + b[i][j])


@_operation(_same, _M, _M, spelt=(operator.sub, operator.isub))
def _subtract(a: Grid, b: Grid) -> Grid:
    return _grid(_shape(a), lambda i, j: a[i][j] - b[i][j])


@_operation(lambda m, _: m, _M, _FLOAT, spelt=(operator.mul, operator.imul))
def _scale(m: Grid, factor: _Scalar) -> Grid:
    return _grid(_shape(m), lambda i, j: m[i][j] * factor)


@_operation(lambda m: m, _M, spelt=(operator.neg,))
def _negate(m: Grid) -> Grid:
    return _scale(m, m[0][0].constant(-1))


@_operation(
    lambda a, b: a.shape[1] == b.shape[0] and (a.shape[0], b.shape[1]),
    _M,
    _M,
    spelt=(operator.matmul,),
)
def _product(a: Grid, b: Grid) -> Grid:
    return _grid(
        (len(a), len(b[0])),
        lambda i, j: reduce(operator.add, (a[i][k] * b[k][j] for k in range(len(b)))),
    )


@_operation(lambda _: types.int64, _M, spelt=(len,))
def _rows(m: Grid) -> Any:
    return _INDEX(len(m))


@_operation(lambda *_: types.float64, _M, types.BaseTuple, spelt=(operator.getitem,))
def _entry(m: Grid, index: list[Any]) -> Any:
    builder = m[0][0].builder
    flat = builder.add(builder.mul(index[0], _INDEX(len(m[0]))), index[1])
    spilled = cgutils.alloca_once_value(builder, _pack(None, builder, m))
    return builder.load(builder.gep(spilled, [_INDEX(0), flat]))


def _transposed(m: Grid) -> Grid:
    return [list(column) for column in zip(*m, strict=True)]


@infer_getattr
class _Attributes(AttributeTemplate):
    key = _MatType

    def resolve_T(self, m: _MatType) -> _MatType:  # noqa: N802
        return _MatType((m.shape[1], m.shape[0]))


@lower_getattr(_MatType, "T")
def _lower_transpose(context: Any, builder: Any, kind: Any, value: Any) -> Any:
    return _pack(context, builder, _transposed(_unpack(context, builder, kind, value)))


@_operation(lambda rows: (len(rows), len(rows[0])), types.BaseTuple)
def matrix(rows: Grid) -> Grid:
    """Build a matrix from a tuple of rows, each a tuple of floats."""
    return rows


@_operation(lambda a, b: (a.shape[0], b.shape[0]), _M, _M)
def zeros(rows_like: Grid, columns_like: Grid) -> Grid:
    """Return a matrix of zeros."""
    return _grid((len(rows_like), len(columns_like)), lambda *_: rows_like[0][0].constant(0))


@_operation(lambda like: (like.shape[0],) * 2, _M)
def identity(like: Grid) -> Grid:
    """Return the identity matrix."""
    return _grid((len(like), len(like)), lambda i, j: like[0][0].constant(i == j))


@_operation(lambda a, b: a.shape[0] == b.shape[0] and (a.shape[0], a.shape[1] + b.shape[1]), _M, _M)
def beside(a: Grid, b: Grid) -> Grid:
    """Return [a, b]."""
    return [first + second for first, second in zip(a, b, strict=True)]


@_operation(lambda a, b: a.shape[1] == b.shape[1] and (a.shape[0] + b.shape[0], a.shape[1]), _M, _M)
def above(a: Grid, b: Grid) -> Grid:
    """Return [a; b]."""
    return a + b


@_operation(lambda m, like: (like.shape[0], m.shape[1]), _M, _M)
def top(m: Grid, like: Grid) -> Grid:
    """Return the first len(like) rows."""
    return m[: len(like)]


@_operation(lambda m, like: (m.shape[0] - like.shape[0], m.shape[1]), _M, _M)
def rest(m: Grid, like: Grid) -> Grid:
    """Return the rows that `top` leaves."""
    return m[len(like) :]


@_operation(lambda vector, *_: vector.shape[1] == 1 and vector, _M, _INT, _FLOAT)
def replaced(vector: Grid, row: Any, value: _Scalar) -> Grid:
    """Return a vector with one entry changed."""
    builder = value.builder
    chosen = [builder.icmp_signed("==", row, _INDEX(i)) for i in range(len(vector))]
    return [
        [_Scalar(builder, builder.select(is_it, value.value, entry.value))]
        for is_it, (entry,) in zip(chosen, vector, strict=True)
    ]


@_operation(lambda a, b: a.shape == b.shape and types.float64, _M, _M)
def dot(a: Grid, b: Grid) -> _Scalar:
    """Return the sum of the products of all entries."""
    return reduce(
        operator.add, (a[i][j] * b[i][j] for i in range(len(a)) for j in range(len(a[0])))
    )


@_operation(lambda _: types.float64, _M)
def trace(m: Grid) -> _Scalar:
    """Return the sum of the diagonal."""
    return reduce(operator.add, (m[i][i] for i in range(len(m))))


@_operation(
    lambda a, b: a.shape[1] == b.shape[1] and _square(_MatType((a.shape[0], b.shape[0]))), _M, _M
)
def symmetric_product(a: Grid, b: Grid) -> Grid:
    """Return a @ b.T where that is known to be symmetric: half the work, and exactly so."""
    full = _product(a, _transposed(b))
    return _grid(_shape(full), lambda i, j: full[max(i, j)][min(i, j)])


@_operation(lambda a, m: a.shape[1] == m.shape[0] == m.shape[1] and (a.shape[0],) * 2, _M, _M)
def sandwich(a: Grid, covariance: Grid) -> Grid:
    """Return a @ covariance @ a.T."""
    return symmetric_product(_product(a, covariance), a)


@_operation(_square, _M)
def cholesky(covariance: Grid) -> Grid:
    """Return the lower L with L @ L.T = covariance. A direction without variance gets zeros."""
    lower = zeros(covariance, covariance)
    for j in range(len(lower)):
        column = [
            reduce(operator.sub, (lower[i][k] * lower[j][k] for k in range(j)), covariance[i][j])
            for i in range(j, len(lower))
        ]
        scale = column[0].if_positive(column[0].sqrt().reciprocal())
        for i, entry in enumerate(column, j):
            lower[i][j] = entry * scale
    return lower


def _minor(m: Grid, row: int, column: int) -> _Scalar:
    kept = [line[:column] + line[column + 1 :] for i, line in enumerate(m) if i != row]
    value = determinant(kept) if kept else m[0][0].constant(1)
    return value * value.constant(-1) if (row + column) % 2 else value


@_operation(lambda m: m.shape[0] == m.shape[1] and types.float64, _M)
def determinant(m: Grid) -> _Scalar:
    """Return the determinant. A matrix of more than three rows must be a covariance."""
    if len(m) > 3:
        root = reduce(operator.mul, (row[i] for i, row in enumerate(cholesky(m))))
        return root * root
    return reduce(operator.add, (m[0][j] * _minor(m, 0, j) for j in range(len(m))))


@_operation(_square, _M)
def inverse(m: Grid) -> Grid:
    """Return the inverse. A matrix of more than three rows must be a covariance."""
    if len(m) > 3:
        root = _transposed(whitener(m))
        return symmetric_product(root, root)
    return _scale(_grid(_shape(m), lambda i, j: _minor(m, j, i)), determinant(m).reciprocal())


@_operation(_square, _M)
def whitener(covariance: Grid) -> Grid:
    """Return the inverse of the Cholesky factor: it turns an error into unit normals."""
    lower, result = cholesky(covariance), identity(covariance)
    for i, row in enumerate(result):
        for j in range(i + 1):
            known = (lower[i][k] * result[k][j] for k in range(j, i))
            row[j] = reduce(operator.sub, known, row[j]) * lower[i][i].reciprocal()
    return result


@_operation(_field_shape, types.NestedArray)
def load(field: _Memory) -> Grid:
    """Return the array field of a record."""
    return field.read((), _field_shape(field.kind))


@_operation(lambda field, m: _field_shape(field) == m.shape and types.none, types.NestedArray, _M)
def store(field: _Memory, m: Grid) -> None:
    """Overwrite the array field of a record."""
    field.write((), m)


@_operation(lambda *k: (k[3].shape[0], k[4].shape[0]), _ARRAY, _INT, _INT, _M, _M)
def read(array: _Memory, row: Any, column: Any, rows_like: Grid, columns_like: Grid) -> Grid:
    """Return the block of a 2-D array that has its corner at (row, column)."""
    return array.read((row, column), (len(rows_like), len(columns_like)))


@_operation(lambda *_: types.none, _ARRAY, _INT, _INT, _M)
def write(array: _Memory, row: Any, column: Any, m: Grid) -> None:
    """Overwrite the block of a 2-D array that has its corner at (row, column)."""
    array.write((row, column), m)


@_operation(lambda *k: (k[2].shape[0], 1), _ARRAY, _INT, _M)
def read_vector(array: _Memory, start: Any, like: Grid) -> Grid:
    """Return a run of a 1-D array."""
    return array.read((start,), (len(like), 1))


@_operation(lambda _, __, m: m.shape[1] == 1 and types.none, _ARRAY, _INT, _M)
def write_vector(array: _Memory, start: Any, vector: Grid) -> None:
    """Overwrite a run of a 1-D array."""
    array.write((start,), vector)
