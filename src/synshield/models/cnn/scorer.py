"""Fast scoring for the Word-CNN: an edit costs the same however long its text is."""

from collections.abc import Iterator, Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from synshield.models.products import weighted_sums
from synshield.models.scorer import MaxPooledForm
from synshield.models.word.intervals import (
    Output,
    margin_lower_bounds,
    option_extremes,
    option_sets,
)
from synshield.models.word.scorer import WordModel, WordScorer, WordTables
from synshield.models.word.windows import best_windows, pooled_features, window_rows, window_sums
from synshield.threat.space import DELETED, Edits, SwapSpace

# Edits scored in one go: few enough that their windows stay in a processor's cache.
EDITS_PER_BLOCK = 1024
FEW_BASES = 32


class CNNScorer(WordScorer):
    """Works on float32 copies of the layers' weights, as `WordCNN` holds them."""

    tolerance = 1e-4
    uses_autograd = False

    def __init__(
        self,
        model: WordModel,
        space: SwapSpace,
        kernels: Sequence[Tensor],
        bias: Tensor,
        output: nn.Linear,
    ) -> None:
        super().__init__(model, space)
        self.bias, self.output = bias.detach().float(), Output.frozen(output)
        self.filters = len(bias) // len(kernels)
        self.words = WordTables(model.embedding.weight, kernels, self.option_ids)
        self.tables = [table.view(len(table), -1, self.filters) for table in self.words.tables]

    @torch.no_grad()
    def logits(self, rows: Tensor, choices: Tensor) -> Tensor:
        parts = self.words.slots(self.ids(rows, choices)).split(self.rewrites_per_call())
        return torch.cat([self.output(pooled_features(self.tables, p, self.bias)) for p in parts])

    @torch.no_grad()
    def margin_bounds(self, rows: Tensor, labels: Tensor) -> Tensor:
        """Take the bounds from the word tables that the search has filled."""
        sets, index = option_sets(self.words.slots(self.input_keys()[rows]))
        ends = zip(*(option_extremes(table, sets) for table in self.tables), strict=True)
        low, high = (pooled_features(tables, index, self.bias) for tables in ends)
        return margin_lower_bounds(self.output, low, high, labels)

    def max_pooled_form(self, rows: Tensor) -> MaxPooledForm:
        slots = self.words.slots(self.input_keys()[rows])
        return MaxPooledForm(self.tables, slots, self.bias, *self.output)

    @torch.no_grad()
    def score_edits(self, rows: Tensor, choices: Tensor, edits: Edits) -> Tensor:
        deleted = edits.option == DELETED
        if deleted.any() and not deleted.all():
            return super().score_edits(rows, choices, edits)
        score = self._shortened_logits if deleted.any() else self._edited_logits
        slots = self.words.slots(self.ids(rows, choices))
        new = self.words.slots(self.option_ids[rows[edits.base], edits.position, edits.option])
        lengths = self.space.batch.lengths[rows]
        size = max(1, self.model.tokens_per_call * len(rows) // int(lengths.sum()))
        blocks = edits._replace(option=new).by_bases(len(rows), size)
        return torch.cat([score(slots[at, : int(lengths[at].max())], part) for at, part in blocks])

    def _shortened_logits(self, slots: Tensor, edits: Edits) -> Tensor:
        """Score deletions: the windows that bridge each gap, against those that lack its word."""
        pooled = []
        for table in self.tables:
            width = table.shape[1]
            sums = window_sums(table, window_rows(slots, width).transpose(0, 1))
            others = maxima_outside(sums, width).flatten(0, 1)
            others = others.index_select(0, edits.position * len(slots) + edits.base)
            around = F.pad(slots, (width, width)).unfold(1, 2 * width, 1)[
                edits.base, edits.position
            ]
            closed = torch.cat([around[:, :width], around[:, width + 1 :]], 1)
            for bridge in window_rows(closed, width)[:, width : 2 * width].unbind(1):
                others.clamp_(min=window_sums(table, bridge))
            pooled.append(others)
        return self.output(torch.cat(pooled, 1).add_(self.bias).relu_())

    def _edited_logits(self, slots: Tensor, edits: Edits) -> Tensor:
        """Score edits whose `option` is the new word's slot, to (N, L) bases given as slots.

        An edit's features are the maximum of the windows that it touches and of all the others.
        Edits of one word share everything but the new word's taps, and are scored together.
        """
        bases = len(slots)
        # A site is a word to edit, numbered as a cell of a (windows, N) grid.
        sites, sizes = (edits.position * bases + edits.base).unique_consecutive(return_counts=True)
        order = sizes.argsort(stable=True)
        sites, firsts, sizes = sites[order], (sizes.cumsum(0) - sizes)[order], sizes[order]
        old = slots[edits.base[firsts], edits.position[firsts]]
        one_site_each = int(edits.base[firsts].bincount().max()) == 1
        blocks = [
            (part, firsts[part, None] + torch.arange(size, device=slots.device))
            for size, part in _equal_runs(sizes, EDITS_PER_BLOCK if slots.is_cpu else 1 << 16)
        ]
        news = [edits.option[members] for _, members in blocks]
        # relu(x + bias) = max(x, −bias) + bias, and the last term is the same for every edit.
        offset = self.output(self.bias)[:, None]
        results = [offset.repeat(1, new.numel()) for new in news]
        weights, biases = (
            self.output.weight.split(self.filters, 1),
            self.bias.split(self.filters),
        )
        for table, weight, bias in zip(self.tables, weights, biases, strict=True):
            width = table.shape[1]
            sums = window_sums(table, window_rows(slots, width).transpose(0, 1))
            grid, taps = sums.flatten(0, 1), table.flatten(1)
            touched = sites[:, None] + torch.arange(width, 0, -1, device=slots.device) * bases
            source, cells = grid, touched
            if one_site_each:  # no running maxima needed: blank the touched windows
                source = grid.index_select(0, touched.flatten())
                cells = torch.arange(len(source), device=slots.device).view_as(touched)
                grid.index_fill_(0, touched.flatten(), 0)
                others, places = sums.amax(0), sites % bases
            else:
                others, places = maxima_outside(sums, width).flatten(0, 1), sites
            for (part, _), new, result in zip(blocks, news, results, strict=True):
                context = F.embedding(cells[part], source).flatten(1)
                context -= taps.index_select(0, old[part])
                windows = F.embedding(new, taps).add_(context[:, None])
                pooled = windows.view(*new.shape, width, -1).amax(2)
                pooled.clamp_(min=others.index_select(0, places[part]).clamp_(min=-bias)[:, None])
                result.addmm_(weight, pooled.flatten(0, 1).T)
        logits = offset.new_empty(len(edits.base), len(offset))
        logits[torch.cat([members.flatten() for _, members in blocks])] = torch.cat(results, 1).T
        return logits

    @torch.no_grad()
    def gradients(self, rows: Tensor, choices: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
        """Follow only each active filter's winning window, as no other has a gradient."""
        count, length = choices.shape
        longest = int(self.space.batch.lengths[rows].max())
        slots = self.words.slots(self.ids(rows, choices)[:, :longest])
        pooled, where = zip(
            *(best_windows(window_sums(t, window_rows(slots, t.shape[1]))) for t in self.tables),
            strict=True,
        )
        features = (torch.cat(pooled, 1) + self.bias).relu_()
        logits = self.output(features)
        rivals = logits.scatter(1, labels[:, None], -torch.inf).softmax(1)
        pull = (rivals @ self.output.weight - self.output.weight[labels]) * (features > 0)

        # One entry per text and kernel row: the word under that tap, and how hard it is pulled.
        positions, pulls = [], []
        for table, window, part in zip(
            self.tables, where, pull.split(self.filters, 1), strict=True
        ):
            width = table.shape[1]
            taps = torch.arange(-width, 0, device=rows.device)[:, None]
            positions.append((window[:, None] + taps).flatten(1))
            pulls.append(part.repeat(1, width))
        position, pull = torch.cat(positions, 1), torch.cat(pulls, 1)
        live = (pull != 0) & (position >= 0) & (position < length)
        text, kernel_row = live.nonzero(as_tuple=True)
        entry = text * live.shape[1] + kernel_row
        word, kernels = text * length + position.take(entry), torch.cat(self.words.weights)
        gradient = weighted_sums(kernels, kernel_row, pull.take(entry), word, count * length)
        return logits, gradient.view(count, length, -1)


def _equal_runs(sizes: Tensor, most: int) -> Iterator[tuple[int, slice]]:
    """Cut ascending sizes into slices of one size each, whose sizes add up to about `most`."""
    end = 0
    for size, count in torch.stack(sizes.unique_consecutive(return_counts=True), 1).tolist():
        start, end, step = end, end + count, max(1, most // size)
        yield from ((size, slice(at, min(at + step, end))) for at in range(start, end, step))


def maxima_outside(sums: Tensor, width: int) -> Tensor:
    """Return (L, N, F): for each word, the largest of the (windows, N, F) that it is not in."""
    length = len(sums) - width - 1
    if not sums.is_cpu or sums.shape[1] <= FEW_BASES:
        before = _running_maxima(sums[:length], backwards=False)
        return before.clamp_(min=_running_maxima(sums[width + 1 :], backwards=True))
    # Many bases make memory traffic the cost, and a step per word has the least of that.
    windows = sums.unbind(0)
    maxima = torch.empty_like(sums[:length])
    slices = maxima.unbind(0)
    slices[0].copy_(windows[0])
    for word in range(1, length):
        torch.maximum(slices[word - 1], windows[word], out=slices[word])
    after = windows[-1].clone()
    for word in range(length - 2, -1, -1):
        torch.maximum(after, windows[word + width + 1], out=after)
        torch.maximum(slices[word], after, out=slices[word])
    return maxima


def _running_maxima(values: Tensor, *, backwards: bool) -> Tensor:
    """Scan along the first axis in 2 log₂ L strided steps (Brent and Kung).

    `cummax` is not vectorised, and on few bases a step per word is all overhead.
    """
    maxima, length = values.clone(), len(values)
    gaps = [1 << power for power in range(length.bit_length())]
    for first, gap in [*((2 * g - 1, g) for g in gaps), *((3 * g - 1, g) for g in gaps[::-1])]:
        if first < length:
            start = (length - 1 - first) % (2 * gap) if backwards else first
            targets = maxima[start : length - first if backwards else length : 2 * gap]
            sources = maxima[start + gap if backwards else start - gap :: 2 * gap]
            targets.clamp_(min=sources[: len(targets)])
    return maxima
