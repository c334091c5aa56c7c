"""Forward pooling in Halide, and six families of schedules for it. Every size is a constant."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import halide as hl

from .layer import Axis, Shape

STORED = {
    "f32": hl.Float(32),
    "f64": hl.Float(64),
    "f16": hl.Float(16),
    "bf16": hl.UInt(16),
    "i8": hl.Int(8),
    "u8": hl.UInt(8),
}

# The longest loops that are unrolled whole.
UNROLLED_PIXELS, UNROLLED_ROW = 20, 64

c, x, y, z, n = map(hl.Var, "cxyzn")
lane, block, column, row, strip = map(hl.Var, ["lane", "block", "column", "row", "strip"])


@dataclass(frozen=True)
class Recipe:
    shape: Shape
    family: str  # a method of Pipeline
    lanes: int
    vectors: int = 1  # that are worked on side by side
    rows: int = 1  # of outputs in a tile or a strip
    columns: int = 1  # of outputs in a tile
    together: int = 1  # rows of a strip that are reduced downwards in one go

    def name(self) -> str:
        return f"{self.family} {self.vectors}x{self.lanes}, {self.rows}x{self.columns}/{self.together}"


def compares_bits(shape: Shape) -> bool:
    """Halide would narrow a max of widened halves again, and then emulate it a hundred times more slowly."""
    return shape.is_max and shape.dtype in ("f16", "bf16")


def reordered(bits: hl.Expr) -> hl.Expr:
    """Turns the bits of halves into integers of the same order, and back."""
    return bits ^ ((bits >> 15) & 0x7FFF)


def accumulator(shape: Shape) -> hl.Type:
    stored = STORED[shape.dtype]
    if compares_bits(shape):
        return hl.Int(16)
    if shape.dtype in ("i8", "u8"):
        return stored.with_bits(8 if shape.is_max else 16 if shape.taps < 256 else 32)
    return hl.Float(max(32, stored.bits()))


class Pipeline:
    def __init__(self, recipe: Recipe) -> None:
        self.recipe, self.shape = recipe, recipe.shape
        self.depth, self.height, self.width = self.shape.axes
        self.type = accumulator(self.shape)
        self.stored = self.type if compares_bits(self.shape) else STORED[self.shape.dtype]
        lowest = hl.f32(-math.inf) if self.type.is_float() else self.type.min()
        self.neutral = hl.cast(self.type, lowest if self.shape.is_max else 0)

        # The source's first dimension runs over a row's pixels and their channels.
        self.source, self.output = hl.ImageParam(self.stored, 4), hl.Func("output")
        sizes = [self.width.size * self.shape.inner, self.height.size, self.depth.size, self.shape.outer]
        make_dense(self.source, sizes)

    def load(self, *place: hl.Expr) -> hl.Expr:
        if compares_bits(self.shape):
            return reordered(self.source[place])
        if self.shape.dtype == "bf16":
            return hl.reinterpret(self.type, hl.u32(self.source[place]) << 16)
        return hl.cast(self.type, self.source[place])

    def join(self, first: hl.Expr, second: hl.Expr) -> hl.Expr:
        return hl.max(first, second) if self.shape.is_max else first + second

    def fold(self, taps: list[hl.Expr]) -> hl.Expr:
        """In blocks of a power of two, which unrolled neighbours share. Those of a max may overlap."""
        if len(taps) == 1:
            return taps[0]
        most = 1 << ((len(taps) - 1).bit_length() - 1)
        overlap = self.shape.is_max and len(taps) > 5
        return self.join(self.fold(taps[:most]), self.fold(taps[-most:] if overlap else taps[most:]))

    def along(self, axis: Axis, out: hl.Expr, value: Callable[[hl.Expr], hl.Expr], guard: bool) -> hl.Expr:
        def tap(at: hl.Expr) -> hl.Expr:
            if not (guard and axis.padded):
                return value(at)
            # Halide then gives the edges loops of their own, which short vectors along a row do not repay.
            partitioned = self.recipe.family.startswith("channel")
            nearest = value(hl.clamp(hl.likely(at) if partitioned else at, 0, axis.size - 1))
            if self.shape.is_max and axis.dilation == 1:
                return nearest
            return hl.select((at >= 0) & (at < axis.size), nearest, self.neutral)

        offsets = [number * axis.dilation - axis.before for number in range(axis.kernel)]
        return self.fold([tap(out * axis.stride + offset) for offset in offsets])

    def down(self, place: hl.Expr) -> hl.Expr:
        """Reduces over the window's depth and height."""

        def plane(v: hl.Expr) -> hl.Expr:
            return self.along(self.depth, z, lambda w: self.load(place, v, w, n), True)

        return self.along(self.height, y, plane, True)

    def divisor(self) -> hl.Expr:
        product = hl.i32(1)
        for axis, out in zip(self.shape.axes, (z, y, x), strict=True):
            low, high = (-axis.before, axis.size + axis.after) if self.shape.include_pad else (0, axis.size)
            start = out * axis.stride - axis.before
            product *= hl.min(start + axis.kernel, high) - hl.max(start, low)
        return product

    def average(self, total: hl.Expr) -> hl.Expr:
        divisor = hl.i32(self.shape.taps) if self.shape.equal_divisors else self.divisor()
        if not self.type.is_float():
            return (total + hl.cast(self.type, divisor // 2)) // hl.cast(self.type, divisor)
        scale = hl.Func("scale")
        scale[x, y, z] = 1 / hl.cast(self.type, divisor)
        if self.shape.equal_divisors or math.prod(axis.out for axis in self.shape.axes) > 4000:
            return total * scale[x, y, z]
        scale.compute_root().store_in(hl.MemoryType.Stack).vectorize(x, min(8, self.width.out))
        return total * scale[x, y, z]

    def finish(self, reduced: hl.Expr) -> hl.Func:
        value = reduced if self.shape.is_max else self.average(reduced)
        if compares_bits(self.shape):
            value = reordered(value)
        elif self.shape.dtype == "bf16":
            bits = hl.reinterpret(hl.UInt(32), value)
            value = (bits + ((bits >> 16) & 1) + 0x7FFF) >> 16
        self.output[c, x, y, z, n] = hl.cast(self.stored, value)
        outs = [axis.out for axis in reversed(self.shape.axes)]
        make_dense(self.output.output_buffer(), [self.shape.inner, *outs, self.shape.outer])
        return self.output

    def split_channels(self, output: hl.Func) -> hl.Func:
        lanes = self.recipe.lanes
        return output.split(c, block, c, self.recipe.vectors * lanes).split(c, c, lane, lanes).vectorize(lane)

    def split_pixels(self, output: hl.Func) -> hl.Func:
        return output.split(y, strip, row, self.recipe.rows).split(x, x, column, self.recipe.columns)

    def channel_tiles(self) -> None:
        """Vectors of channels, and a tile of outputs in registers."""
        output = self.finish(self.along(self.width, x, lambda u: self.down(u * self.shape.inner + c), True))
        self.split_pixels(self.split_channels(output)).reorder(lane, column, row, c, block, x, strip)
        output.unroll(column).unroll(row).unroll(c)

    def channel_strips(self) -> None:
        """Vectors of channels. A strip of rows is reduced downwards into scratch, and then across."""
        columns = hl.Func("columns")
        columns[c, x, y, z, n] = self.down(x * self.shape.inner + c)
        output = self.finish(self.along(self.width, x, lambda u: columns[c, u, y, z, n], True))
        self.split_pixels(self.split_channels(output)).reorder(lane, column, c, x, row, strip, block)
        output.unroll(column)
        columns.compute_at(output, strip).store_in(hl.MemoryType.Stack).bound_extent(y, self.recipe.rows)
        columns.split(c, c, lane, self.recipe.lanes).reorder(lane, y, c, x).vectorize(lane)
        columns.unroll(y, min(self.recipe.rows, UNROLLED_PIXELS))

    def split_row(self, output: hl.Func, *loops: hl.Var) -> hl.Func:
        lanes = min(self.recipe.lanes, self.width.out)
        output.split(y, strip, row, self.recipe.rows).split(x, x, lane, lanes).reorder(c, lane, *loops, strip)
        output.unroll(c).vectorize(lane)
        return output.unroll(x) if self.width.out <= UNROLLED_ROW else output

    def row_tiles(self) -> None:
        """Vectors along a row that has no padding, straight from the source."""
        output = self.finish(self.along(self.width, x, lambda u: self.down(u * self.shape.inner + c), False))
        self.split_row(output, row, x).unroll(row)

    def row_strips(self) -> None:
        """Vectors along a row. A strip is reduced downwards into scratch that holds the padding too."""
        inner, length = self.shape.inner, self.width.size * self.shape.inner
        lanes = min(self.recipe.lanes, length)
        overhang = max(self.width.before, self.width.end - self.width.size) * inner
        margin = math.ceil(overhang / self.recipe.lanes) * self.recipe.lanes

        columns = hl.Func("columns")
        columns[x, y, z, n] = hl.undef(self.type)
        for start in [-margin, length] if margin else []:
            edge = hl.RDom([(start, margin)])
            columns[edge.x, y, z, n] = self.neutral
            fill = columns.update(columns.num_update_definitions() - 1)
            fill.vectorize(edge.x).unroll(y, self.recipe.together)

        # The last vector overlaps the one before it, and stores the same values again.
        vectors = hl.RDom([(0, lanes), (0, math.ceil(length / lanes))])
        place = hl.min(vectors.y * lanes, length - lanes) + vectors.x
        columns[place, y, z, n] = self.down(place)
        body = columns.update(columns.num_update_definitions() - 1).allow_race_conditions()
        body.split(y, y, row, self.recipe.together).reorder(vectors.x, row, vectors.y, y).vectorize(
            vectors.x
        ).unroll(row)
        if length <= UNROLLED_ROW:
            body.unroll(vectors.y)

        output = self.finish(self.along(self.width, x, lambda u: columns[u * inner + c, y, z, n], False))
        self.split_row(output, x, row)
        columns.compute_at(output, strip).store_in(hl.MemoryType.Stack).align_storage(x, self.recipe.lanes)

    def channel_runs(self) -> None:
        """Vectors of channels, for a long window in one dimension."""
        taps, total = hl.RDom([(0, self.width.kernel)]), hl.Func("total")
        place = (x * self.width.stride + taps.x) * self.shape.inner + c
        total[c, x, y, z, n] = self.neutral
        total[c, x, y, z, n] = self.join(total[c, x, y, z, n], self.load(place, y, z, n))
        output = self.split_channels(self.finish(total[c, x, y, z, n])).unroll(c)
        total.compute_at(output, block).vectorize(c, self.recipe.lanes).unroll(c)
        total.update().reorder(c, taps.x).vectorize(c, self.recipe.lanes).unroll(c)

    def row_runs(self) -> None:
        """Vectors along a long window in one dimension, whose lanes are joined at the end."""
        inner, kernel = self.shape.inner, self.width.kernel
        step = self.recipe.lanes * self.recipe.vectors

        def taps(first: hl.Expr) -> hl.Expr:
            return self.load((x * self.width.stride + first) * inner + c, y, z, n)

        # What whole steps leave over comes first, as the end of a step that ends with the window.
        parts, steps, left_over = hl.Func("parts"), hl.RDom([(0, kernel // step)]), kernel % step
        last = taps(kernel - step) if left_over else self.neutral
        fresh = c >= (step - left_over) * inner
        parts[c, x, y, z, n] = last if self.shape.is_max else hl.select(fresh, last, self.neutral)
        parts[c, x, y, z, n] = self.join(parts[c, x, y, z, n], taps(steps.x * step))

        total, across = hl.Func("total"), hl.RDom([(0, step)])
        total[c, x, y, z, n] = self.neutral
        total[c, x, y, z, n] = self.join(total[c, x, y, z, n], parts[across.x * inner + c, x, y, z, n])
        output = self.finish(total[c, x, y, z, n]).unroll(c)
        parts.compute_at(output, x).vectorize(c).update().reorder(c, steps.x).vectorize(c)
        if kernel // step <= UNROLLED_PIXELS:
            parts.update().unroll(steps.x)
        total.compute_at(output, x).unroll(c).update().unroll(c).atomic().vectorize(across.x)


def make_dense(tensor: hl.OutputImageParam, sizes: list[int]) -> None:
    tensor.set_host_alignment(64)
    for number, size in enumerate(sizes):
        tensor.dim(number).set_bounds(0, size).set_stride(math.prod(sizes[:number]))


def build(recipe: Recipe) -> tuple[hl.ImageParam, hl.Func]:
    pipeline = Pipeline(recipe)
    getattr(pipeline, recipe.family)()
    return pipeline.source, pipeline.output
