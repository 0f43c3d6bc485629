"""A search's only access to a model: it counts queries and keeps the verdicts."""

import math
import time
import warnings

import torch
from torch import Tensor

from synshield.attacks.ranking import TIE
from synshield.attacks.repeats import Repeats
from synshield.errors import SoundnessError
from synshield.models.classifier import Classifier
from synshield.models.scorer import check_finite, log_odds_against
from synshield.models.shortcuts import Shortcuts
from synshield.threat.space import Edits, SwapSpace, chosen

# A bound must clear this to count as a proof: far more than float32 rounding moves a logit.
PROOF_MARGIN = 1e-3


def earlier_repeats(rows: Tensor) -> Tensor:
    """Return, for each entry, how many entries before it name the same text."""
    ordered, order = rows.sort(stable=True)
    places = torch.arange(len(rows), device=rows.device) - torch.searchsorted(ordered, ordered)
    return places[order.argsort()]


class Oracle:
    """Answers questions about rewrites of B texts, and notes any legal one that flips a label.

    A search need not look out for success: it asks until `open_rows` is empty or it has no more
    ideas. Questions take N rewrites as `rows` (N,) and `choices` (N, L). The answer is a *loss*,
    the log-odds against the true class, or −inf for a query beyond the text's budget.

    Attributes:
        space: the legal rewrites, less the candidates that give the model an input it can
            already get, such as a synonym with the same SEM code.
        allowed: (B, L, K + 1) the swaps in `space`.
        broken, proved, cut_short: (B,) a flip was found; none exists; a limit stopped the search.
        near_tie: (B,) some legal rewrite was within rounding error of a flip.
        adversarial: (B, L) the shortest flip found of each broken text.
        queries: (B,) model evaluations so far; `queries_to_break` as of the first flip.
        repeats: where given, the plain answers under a proof are asked for again, and compared.
        stage, decided_by: the present search's name, and the one that settled each text.
    """

    def __init__(
        self,
        model: Classifier,
        space: SwapSpace,
        labels: Tensor,
        *,
        seed: int = 0,
        max_queries: int | None = None,
        deadline: float = math.inf,
        shortcuts: Shortcuts | None = None,
        repeats: Repeats | None = None,
    ) -> None:
        self.model = model
        self.shortcuts = shortcuts or Shortcuts(model)
        self.scorer = self.shortcuts.scorer(space)
        self.repeats = repeats
        self._plain_answers: list[tuple[Tensor, Tensor, Tensor]] = []  # since the last proof
        self.space = space.keep(_first_of_its_kind(self.scorer.input_keys(), space.allowed))
        self.allowed = self.space.allowed
        self.labels = labels
        self.seed = seed
        self.max_queries = max_queries
        self.deadline = deadline  # on the clock of `time.monotonic`
        self.queries = torch.zeros_like(labels)
        self.queries_to_break = torch.zeros_like(labels)
        self.adversarial = space.unchanged()
        self.broken = torch.zeros_like(labels, dtype=torch.bool)
        self.proved = torch.zeros_like(self.broken)
        self.cut_short = torch.zeros_like(self.broken)
        self.near_tie = torch.zeros_like(self.broken)
        self._swaps_wanted = space.budget.clone()  # after a flip, only a shorter one is of use
        self.stage = ""
        self.decided_by: dict[int, str] = {}
        self._swappable = self.allowed.flatten(1).any(1)

    @property
    def out_of_time(self) -> bool:
        return time.monotonic() > self.deadline

    def is_open(self, rows: Tensor) -> Tensor:
        """Say which of these texts are still worth a query."""
        undecided = self._swappable & ~(self.broken | self.proved)
        if self.out_of_time:
            self.cut_short[rows[undecided[rows]]] = True
        return (undecided & ~self.cut_short)[rows]

    def open_rows(self) -> Tensor:
        rows = torch.arange(len(self.labels), device=self.labels.device)
        return rows[self.is_open(rows)]

    def legal_edits(self, rows: Tensor, choices: Tensor) -> Tensor:
        """Return (N, L, K + 1): the swaps to another candidate that stay within the budget."""
        changed = choices != 0
        room = changed.sum(1) < self.space.budget[rows]
        legal = self.allowed[rows] & (changed | room[:, None])[..., None]
        return legal.scatter_(2, choices[..., None], False)

    def score(self, rows: Tensor, choices: Tensor, *, plain: bool = False) -> Tensor:
        """Return (N,) losses. `plain` uses the model's own forward pass, as a proof must."""
        losses = torch.full(rows.shape, -torch.inf, device=rows.device)
        paid = self._pay(rows)
        rows, choices = rows[paid], choices[paid]
        if len(rows):
            ask = self.scorer.plain_logits if plain else self.scorer.logits
            losses[paid] = found = self._judge(ask(rows, choices), rows, choices, None)
            if plain and self.repeats and self.repeats.needed:
                self._plain_answers.append((rows, choices, found))
        return losses

    def score_edits(self, rows: Tensor, choices: Tensor, edits: Edits) -> Tensor:
        """Return the (E,) losses after single edits."""
        texts = rows[edits.base]
        paid = self._pay(texts)
        if isinstance(paid, slice) and texts.numel():
            return self._judge(self.scorer.score_edits(rows, choices, edits), texts, choices, edits)
        losses = torch.full(texts.shape, -torch.inf, device=rows.device)
        edits = edits.select(paid)
        if len(edits.base):
            logits = self.scorer.score_edits(rows, choices, edits)
            losses[paid] = self._judge(logits, texts[paid], choices, edits)
        return losses

    def score_swaps(self, rows: Tensor, choices: Tensor, wanted: Tensor) -> Tensor:
        """Return (N, L, K + 1) losses after each wanted single swap, and −inf elsewhere."""
        edits = Edits.where(wanted)
        losses = torch.full(wanted.shape, -torch.inf, device=rows.device)
        return losses.index_put_(tuple(edits), self.score_edits(rows, choices, edits))

    def score_position(self, rows: Tensor, choices: Tensor, positions: Tensor) -> Tensor:
        """Return (N, K + 1) losses after each other candidate at one position per rewrite."""
        wanted = self.allowed[rows, positions].scatter_(
            1, choices.gather(1, positions[:, None]), False
        )
        base, option = wanted.nonzero(as_tuple=True)
        found = self.score_edits(rows, choices, Edits(base, positions[base], option))
        return found.new_full(wanted.shape, -torch.inf).index_put_((base, option), found)

    def gradients(self, rows: Tensor, choices: Tensor) -> tuple[Tensor, Tensor]:
        """Return (N,) losses and their (N, L, D) gradient at each word, for one query each."""
        paid = self._pay(rows)
        logits, gradient = self.scorer.gradients(rows, choices, self.labels[rows])
        losses = logits.new_full(rows.shape, -torch.inf)
        losses[paid] = self._judge(logits[paid], rows[paid], choices[paid], None)
        return losses, gradient

    def estimate_swaps(
        self, rows: Tensor, choices: Tensor, wanted: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Return (N,) losses, and how much each wanted swap would add to first order.

        The gains are (N, L, K + 1): (ŵ − w) · ∇loss, and −inf where not wanted.
        """
        table, index = self.scorer.word_vectors()
        losses, gains = [], []
        size = self.scorer.rewrites_per_call()
        for part, now, mask in zip(
            rows.split(size), choices.split(size), wanted.split(size), strict=True
        ):
            loss, gradient = self.gradients(part, now)
            needed = mask.scatter(2, now[..., None], mask.any(2, keepdim=True))
            dots = _sampled_dots(gradient.flatten(0, 1), table, index[part], needed)
            losses.append(loss)
            gains.append((dots - dots.gather(2, now[..., None])).masked_fill_(~mask, -torch.inf))
        return torch.cat(losses), torch.cat(gains)

    def margin_bounds(self, rows: Tensor) -> Tensor:
        """Return (N, C) lower bounds on the label's lead over each class, and inf at the label."""
        labels = self.labels[rows, None]
        bounds = self.scorer.margin_bounds(rows, labels.squeeze(1)).float().scatter(1, labels, 0)
        return self._finite(bounds, rows, "bounds").scatter_(1, labels, torch.inf)

    def price_swaps(self, rows: Tensor, choices: Tensor, wanted: Tensor) -> tuple[Tensor, Tensor]:
        """As `estimate_swaps`, by the scorer's own closer estimate, or else by real queries."""
        if not self.scorer.estimates_edits:
            losses = self.score(rows, choices)
            gains = self.score_swaps(rows, choices, wanted & self.is_open(rows)[:, None, None])
            return losses, (gains - losses[:, None, None]).where(gains.isfinite(), -torch.inf)
        losses = torch.full(rows.shape, -torch.inf, device=rows.device)
        gains = torch.full(wanted.shape, -torch.inf, device=rows.device)
        paid = torch.arange(len(rows), device=rows.device)[self._pay(rows)]
        if len(paid):
            rows, choices, edits = rows[paid], choices[paid], Edits.where(wanted[paid])
            logits, found = self.scorer.estimate_edits(rows, choices, self.labels[rows], edits)
            losses[paid] = self._judge(logits, rows, choices, None)
            gains[paid[edits.base], edits.position, edits.option] = found
        return losses, gains

    def prove(self, rows: Tensor) -> None:
        """Record that no legal rewrite of these texts flips the label."""
        # An exact scorer gives the answer that it remembers from the search, or else a new one.
        ask = self.scorer.plain_logits if self.scorer.tolerance else self.scorer.logits
        while self.repeats and self._plain_answers:
            asked, choices, losses = self._plain_answers.pop()
            again = torch.isin(asked, rows)
            if again.any() and not self.repeats.differ:
                logits = self._finite(ask(asked[again], choices[again]), asked[again])
                self.repeats.compare(
                    losses[again], log_odds_against(logits, self.labels[asked[again]])
                )
        if len(rows):
            self._settle(rows, self.proved)

    def _finite(self, values: Tensor, rows: Tensor, what: str = "output") -> Tensor:
        return check_finite(values, lambda at: self.space.batch.texts[int(rows[at])], what)

    def _settle(self, rows: Tensor, verdicts: Tensor) -> None:
        verdicts[rows] = True
        for row in rows.tolist():
            self.decided_by.setdefault(row, self.stage)
        for row in (self.broken & self.proved).nonzero().flatten().tolist():
            raise SoundnessError(f"A certified text was broken: {self.space.batch.texts[row]!r}")

    def _pay(self, rows: Tensor) -> Tensor | slice:
        """Count a query for each entry, and return the entries that the budget covers."""
        paid: Tensor | slice = slice(None)
        if self.max_queries is not None:
            paid = earlier_repeats(rows) + self.queries[rows] < self.max_queries
            self.cut_short[rows[~paid]] = True
            rows = rows[paid]
        self.queries.add_(rows.bincount(minlength=self.queries.numel()))
        return paid

    def _judge(self, logits: Tensor, texts: Tensor, choices: Tensor, edits: Edits | None) -> Tensor:
        """Turn logits into losses, and note the flips among them. `texts` has each one's row."""
        labels = self.labels[texts]
        losses = log_odds_against(self._finite(logits, texts), labels)
        # The log-odds are at least the best rival's lead, so most answers need no closer look.
        least = -max(self.scorer.tolerance, self.shortcuts.rounding)
        if losses.numel() and float(losses.max()) >= least:
            near = (losses >= least).nonzero().squeeze(1)
            rewrites = choices[near] if edits is None else edits.select(near).applied(choices)
            self._note_flips(texts[near], rewrites, logits[near], losses[near])
        return losses

    def _note_flips(self, rows: Tensor, choices: Tensor, logits: Tensor, losses: Tensor) -> None:
        labels = self.labels[rows, None]
        lead = logits.scatter(1, labels, -torch.inf).amax(1) - logits.gather(1, labels).squeeze(1)
        swaps = (choices != 0).sum(1)
        legal = (swaps > 0) & (swaps <= self._swaps_wanted[rows]) & (choices.amin(1) >= 0)
        self.near_tie[rows[legal & (lead.abs() < self.shortcuts.rounding)]] = True
        flipped = legal & (logits.argmax(1) != labels.squeeze(1))
        close = (legal & (lead.abs() < self.scorer.tolerance)).nonzero().squeeze(1)
        if len(close):
            plain = self._finite(self.scorer.plain_logits(rows[close], choices[close]), rows[close])
            flipped[close] = plain.argmax(1) != labels[close, 0]
        if not flipped.any():
            return
        rows, choices, losses, swaps = (value[flipped] for value in (rows, choices, losses, swaps))
        # Per text, keep the flip with the fewest swaps, and among those the most confident.
        winners = torch.arange(len(rows), device=rows.device)
        for merit, tie in ((-swaps.float(), 0.0), (losses, TIE), (-winners.float(), 0.0)):
            best = merit.new_full(self.labels.shape, -torch.inf)
            best.scatter_reduce_(0, rows[winners], merit[winners], "amax")
            winners = winners[merit[winners] >= best[rows[winners]] - tie]
        rows, choices = rows[winners], choices[winners]
        if not (chosen(self.allowed, rows, choices) | (choices == 0)).all():
            raise SoundnessError("A search chose an option that the threat model does not offer.")
        self.adversarial[rows] = choices
        self._swaps_wanted[rows] = swaps[winners] - 1
        rows = rows[~self.broken[rows]]
        self.queries_to_break[rows] = self.queries[rows]
        self._settle(rows, self.broken)


def _first_of_its_kind(keys: Tensor, allowed: Tensor) -> Tensor:
    """Mark the allowed options whose key neither the word nor an earlier candidate has."""
    keys = torch.where(allowed, keys, keys[..., :1]).permute(2, 0, 1).contiguous()
    fresh = torch.ones_like(keys, dtype=torch.bool)
    for distance in range(1, len(keys)):
        fresh[distance:] &= keys[distance:] != keys[:-distance]
    return fresh.permute(1, 2, 0)


def _sampled_dots(gradient: Tensor, table: Tensor, index: Tensor, needed: Tensor) -> Tensor:
    """Return gradient[position] · table[index] where needed, without gathering the vectors."""
    cells = needed.flatten().nonzero().squeeze(1)
    ends = torch.nn.functional.pad(needed.sum(2).flatten().cumsum(0), (1, 0))
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # "CSR is in beta"
        pattern = torch.sparse_csr_tensor(
            ends,
            index.take(cells),
            table.new_zeros(len(cells)),
            (len(gradient), len(table)),
            check_invariants=False,
        )
        dots = torch.sparse.sampled_addmm(pattern, gradient, table.T, beta=0.0).values()
    return dots.new_zeros(needed.numel()).index_copy_(0, cells, dots).view_as(needed)
