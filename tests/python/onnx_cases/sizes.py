"""Sizes that the graph computes."""

from onnx_support import Case, feeds, floats, parse


def case_reshape_target_from_shape_chain() -> Case:
    """A target built by Shape, Gather, Unsqueeze and Concat follows each call's sizes."""
    model = parse("""
        g (float[batch, seq, width] x) => (float[batch, 4, seq, ?] y)
        <int64 zero = {0}, int64[1] first = {0}, int64[2] heads = {4, -1}> {
            dims = Shape(x)
            batch_size = Gather(dims, zero)
            batch_dim = Unsqueeze(batch_size, first)
            seq_dim = Shape<start = -2, end = -1>(x)
            target = Concat<axis = 0>(batch_dim, seq_dim, heads)
            split = Reshape(x, target)
            y = Transpose<perm = [0, 2, 1, 3]>(split)
        }""")
    return Case(
        model, feeds("x", (2, 16, 8), (2, 10, 8), (1, 1, 4), (3, 7, 20)), feeds("x", (2, 2, 6))
    )


def case_reshape_zero_copies_unless_allowzero() -> Case:
    """A target size that is 0 at run time copies the input's size, but means 0 under allowzero."""
    model = parse("""
        g (float[a, b, c] x) => (float[?, ?, ?] copied, float[?, ?, ?] literal)
        <int64[3] swap = {1, 0, 2}> {
            dims = Shape(x)
            target = Gather(dims, swap)
            copied = Reshape(x, target)
            literal = Reshape<allowzero = 1>(x, target)
        }""")
    inputs = feeds("x", (2, 3, 4), (1, 1, 1), (2, 0, 0), (0, 3, 0), (3, 2, 0))
    return Case(model, inputs, feeds("x", (2, 0, 3), (0, 3, 2)))


def case_slice_clamps_bounds_to_each_size() -> Case:
    """Bounds past either end, INT64_MAX and INT64_MIN included, clamp in both step directions."""
    model = parse("""
        g (float[n, 2] x) => (float[?, 2] tail, float[?, 2] middle, float[?, 2] backward)
        <int64[1] max = {9223372036854775807}, int64[1] min = {-9223372036854775808},
         int64[1] axis = {0}, int64[1] minus_four = {-4}, int64[1] minus_two = {-2},
         int64[1] two = {2}, int64[1] six = {6}> {
            tail = Slice(x, minus_four, max)
            middle = Slice(x, two, six)
            backward = Slice(x, six, min, axis, minus_two)
        }""")
    return Case(model, feeds("x", (11, 2), (7, 2), (6, 2), (3, 2), (1, 2), (0, 2)))


def case_range_starts_at_past_length() -> Case:
    """Range takes its start and limit from input sizes; a position beyond the table is an error."""
    model = parse(
        """
        g (float[past, 4] cache, float[new, 4] x) => (float[new, 4] y)
        <int64 zero = {0}, int64 one = {1}> {
            cache_dims = Shape(cache)
            x_dims = Shape(x)
            start = Gather(cache_dims, zero)
            count = Gather(x_dims, zero)
            limit = Add(start, count)
            positions = Range(start, limit, one)
            rows = Gather(table, positions)
            y = Add(x, rows)
        }""",
        table=floats(16, 4),
    )
    inputs = feeds(
        "cache x", ((0, 4), (5, 4)), ((5, 4), (1, 4)), ((9, 4), (7, 4)), ((3, 4), (0, 4))
    )
    return Case(model, inputs, feeds("cache x", ((15, 4), (2, 4))))


def case_expand_broadcasts_both_ways() -> Case:
    """Expand keeps the input's size where the target says 1, and its rank if that is higher."""
    model = parse("""
        g (float[2, a, b] x, float[c, d] like) => (float[2, ?, ?] y) {
            target = Shape(like)
            y = Expand(x, target)
        }""")
    inputs = feeds(
        "x like", ((2, 1, 4), (3, 4)), ((2, 3, 4), (1, 1)), ((2, 3, 1), (1, 5)), ((2, 1, 1), (0, 2))
    )
    return Case(model, inputs, feeds("x like", ((2, 3, 4), (2, 4))))


def case_split_leaves_last_part_smaller() -> Case:
    """Split with num_outputs makes parts of ceil(n / 3) and gives the last one what remains."""
    model = parse("""
        g (float[rows, n] x) => (float[rows, ?] a, float[rows, ?] b, float[rows, ?] c) {
            a, b, c = Split<axis = 1, num_outputs = 3>(x)
        }""")
    return Case(model, feeds("x", (2, 12), (2, 7), (1, 3), (3, 11), (0, 5)), feeds("x", (2, 1)))


def case_size_through_float_square_root() -> Case:
    """A size computed by Cast, Sqrt and Cast is exact and usable by the operators after it."""
    model = parse(
        """
        g (float[tokens, 4] x) => (float[?, ?, 4] y) <int64[1] channels = {4}> {
            count = Shape<end = 1>(x)
            count_float = Cast<to = 1>(count)
            side_float = Sqrt(count_float)
            side = Cast<to = 7>(side_float)
            target = Concat<axis = 0>(side, side, channels)
            grid = Reshape(x, target)
            y = LayerNormalization(grid, gain)
        }""",
        gain=floats(4),
    )
    return Case(
        model, feeds("x", (9, 4), (1, 4), (49, 4), (2209, 4)), feeds("x", (8, 4)), tolerance=1e-3
    )


def case_squeeze_without_axes_follows_each_call() -> Case:
    """The rank of the result depends on which sizes are 1."""
    model = parse("g (float[a, b] x) => (int64[?] dims) { y = Squeeze(x) dims = Shape(y) }")
    return Case(model, feeds("x", (2, 3), (1, 3), (2, 1), (1, 1), (0, 1)))
