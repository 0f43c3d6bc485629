"""The LightningDataModule: any source's texts, tokenised once and batched by length."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np
import torch
from pytorch_lightning import LightningDataModule
from torch import Tensor
from torch.utils.data import DataLoader, Sampler

from synshield.data.source import Examples
from synshield.text.batch import Corpus, TextBatch, WordLimits
from synshield.text.cache import cached_corpus

# Texts are sorted by length within pools of this many batches: little padding, yet fresh batches.
BATCHES_PER_POOL = 50


class LengthSampler(Sampler[np.ndarray]):
    """Yields batches of indices with similar lengths, and deals them out between processes.

    With a seed it shuffles, and gives every process the same number of batches, as gradient steps
    must pair up. Without one, each text goes to exactly one process, so none is counted twice.
    """

    def __init__(
        self, lengths: np.ndarray, batch_size: int, seed: int | None, rank: int, processes: int
    ) -> None:
        self.lengths, self.batch_size, self.seed = lengths, batch_size, seed
        self.rank, self.processes = rank, processes
        self.epoch = 0
        self.skip = 0  # batches of the next epoch that were trained on before a resume

    def set_epoch(self, epoch: int) -> None:
        self.epoch = epoch

    def __len__(self) -> int:
        if self.seed is None:
            return -(-len(self.lengths[self.rank :: self.processes]) // self.batch_size)
        return -(-len(self.lengths) // (self.batch_size * self.processes))

    def __iter__(self) -> Iterator[np.ndarray]:
        # A generator, since Lightning asks for the iterator before it restores the epoch.
        skip, self.skip = self.skip, 0
        yield from self._batches()[skip:]

    def _batches(self) -> list[np.ndarray]:
        if self.seed is None:
            own = np.argsort(self.lengths, kind="stable")[self.rank :: self.processes]
            return np.split(own, range(self.batch_size, len(own), self.batch_size))
        cuts = range(self.batch_size, len(self.lengths), self.batch_size)
        generator = np.random.default_rng([self.seed, self.epoch])
        order = generator.permutation(len(self.lengths))
        pools = np.arange(len(order)) // (BATCHES_PER_POOL * self.batch_size)
        batches = np.split(order[np.lexsort((self.lengths[order], pools))], cuts)
        turns = np.resize(generator.permutation(len(batches)), len(self) * self.processes)
        return [batches[turn] for turn in turns[self.rank :: self.processes]]


def _labelled_batch(
    corpus: Corpus, labels: Tensor, indices: np.ndarray
) -> tuple[TextBatch, Tensor]:
    return corpus.batch(indices), labels[indices]


class TextDataModule(LightningDataModule):
    """Serves (TextBatch, labels) pairs for the training and validation splits of a source."""

    def __init__(self, train: Examples, validation: Examples, batch_size: int, seed: int) -> None:
        super().__init__()
        self.batch_size, self.seed = batch_size, seed
        self.corpora = [cached_corpus(split.texts) for split in (train, validation)]
        self.labels = [torch.tensor(split.labels) for split in (train, validation)]

    def word_counts(self) -> dict[str, int]:
        return self.corpora[0].counts()

    def limit_words(self, limits: Callable[[Sequence[str]], WordLimits]) -> None:
        self.corpora = [corpus.limited(limits(corpus.texts)) for corpus in self.corpora]

    def train_dataloader(self) -> DataLoader:
        return self._loader(0, self.seed)

    def val_dataloader(self) -> DataLoader:
        return self._loader(1, None)

    def _loader(self, split: int, seed: int | None) -> DataLoader:
        corpus, trainer = self.corpora[split], self.trainer
        rank, processes = (trainer.global_rank, trainer.world_size) if trainer else (0, 1)
        if len(corpus) < processes:  # a process with no texts would leave the others waiting
            rank, processes = 0, 1
        return DataLoader(
            np.arange(len(corpus)),  # type: ignore[arg-type]
            batch_size=None,
            sampler=LengthSampler(corpus.lengths, self.batch_size, seed, rank, processes),
            collate_fn=partial(_labelled_batch, corpus, self.labels[split]),
        )

    def transfer_batch_to_device(
        self, batch: tuple[TextBatch, Tensor], device: torch.device, dataloader_idx: int
    ) -> tuple[TextBatch, Tensor]:
        return batch[0].to(device), batch[1].to(device)
