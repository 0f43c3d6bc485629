"""Each filter's maximum over time: as the text stands, and its least and greatest over rewrites.

A window is a sum over words that vary independently, so its own bounds are exact. Each of the
three maxima comes from one window and one candidate per word, and only those get a gradient.
"""

from typing import Any

import torch
from torch import Tensor

from synshield.models.products import project, weighted_sums
from synshield.models.word.intervals import option_extremes
from synshield.models.word.windows import best_windows, window_rows, window_sums

# Windows summed in one go: few enough to stay in a processor's cache.
WINDOWS_PER_BLOCK = 1024


def bounded_maxima(
    vectors: Tensor, kernel: Tensor, width: int, sets: Tensor, index: Tensor, scale: float
) -> Tensor:
    """Return (3, B, F): the clean maxima, then their lower and upper bounds, without bias.

    Args:
        vectors: (U, D) word vectors.
        kernel: (width × F, D), tap by tap.
        sets, index: as `option_sets` returns them.
    """
    return _BoundedMaxima.apply(vectors, kernel, width, sets, index, scale)


class _BoundedMaxima(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any,
        vectors: Tensor,
        kernel: Tensor,
        width: int,
        sets: Tensor,
        index: Tensor,
        scale: float,
    ) -> Tensor:
        table = project(vectors, kernel).detach()
        rows = window_rows(index, width)
        block = max(1, WINDOWS_PER_BLOCK // rows.shape[1]) if rows.is_cpu else len(rows)
        found = []
        for by_set in (table.index_select(0, sets[:, 0]), *option_extremes(table, sets, scale)):
            taps = by_set.to(kernel.dtype).view(len(sets), width, -1)
            found += [best_windows(window_sums(taps, part)) for part in rows.split(block)]
        maxima, where = (
            torch.cat(parts).view(3, len(rows), -1) for parts in zip(*found, strict=True)
        )
        ctx.save_for_backward(vectors, kernel, table, sets, rows, where)
        ctx.scale = scale
        return maxima

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        vectors, kernel, table, sets, rows, where = ctx.saved_tensors
        width, filters = rows.shape[2], where.shape[2]
        # ReLU and dropout leave most maxima without a gradient.
        kind, text, unit = gradient.nonzero(as_tuple=True)
        pull = gradient[kind, text, unit].repeat_interleave(width)
        winners = rows[text, where[kind, text, unit]].flatten()
        column = winners % width * filters + unit.repeat_interleave(width)
        candidates = sets.index_select(0, winners // width)

        bounds = slice(int((kind == 0).sum()) * width, None)
        values = table.take(candidates[bounds] * table.shape[1] + column[bounds, None]).float()
        upwards = (kind * 2 - 3).repeat_interleave(width)[bounds, None]
        extreme = candidates[bounds].gather(1, (values * upwards).argmax(1, keepdim=True))
        swapped = pull[bounds] * ctx.scale
        pull[bounds] -= swapped  # the rest stays with the original word
        word = torch.cat([candidates[:, 0], extreme.squeeze(1)])
        column, pull = torch.cat([column, column[bounds]]), torch.cat([pull, swapped])
        live = pull.nonzero().squeeze(1)
        word, column, pull = word[live], column[live], pull[live]
        return (
            weighted_sums(kernel, column, pull, word, len(vectors)),
            weighted_sums(vectors, word, pull, column, len(kernel)),
            *[None] * 4,
        )
