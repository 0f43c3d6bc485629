"""Time normal training beside a plain Lightning loop, and compare their accuracy.

    python benchmarks/plain_training.py dataset=ag_news model=lstm dataset.max_train=16000

The plain loop has stock layers, float32, dense Adam, and shuffled batches padded to their longest
text. Shape, vocabulary, starting vectors, batch size and schedule are ours. Its texts are turned
into ids beforehand, and neither side validates.
"""

import sys
import warnings
from dataclasses import replace
from pathlib import Path

import torch
import torch.nn.functional as F
from epochs import Stopwatch, timed_training
from jobs import composed_job
from pytorch_lightning import LightningModule, Trainer
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence
from torch.utils.data import DataLoader

from synshield.data.source import Examples
from synshield.defenses.defense import Defense
from synshield.models.cnn import WordCNN
from synshield.models.word import WordClassifier
from synshield.training.module import Optimization


class Plain(LightningModule):
    def __init__(self, like: WordClassifier, optimization: Optimization) -> None:
        super().__init__()
        self.optimization, size = optimization, like.embedding_size
        vectors = like.embedding.weight.detach().clone()
        self.embedding = nn.Embedding.from_pretrained(vectors, freeze=False, padding_idx=0)
        self.convolutions = self.lstm = None
        if isinstance(like, WordCNN):
            self.convolutions = nn.ModuleList(
                nn.Conv1d(size, like.filters, width, padding=width - 1) for width in like.widths
            )
        else:
            both = len(like.directions) == 2
            self.lstm = nn.LSTM(size, like.units, like.layers, batch_first=True, bidirectional=both)
        output = nn.Linear(like.output.in_features, len(like.classes))
        self.head = nn.Sequential(nn.Dropout(like.dropout.p), output)

    def forward(self, ids: Tensor) -> Tensor:
        vectors, is_word = self.embedding(ids), (ids != 0)[..., None]
        if self.lstm:
            return self.head((self.lstm(vectors)[0] * is_word).sum(1) / is_word.sum(1).clamp(min=1))
        pooled = [layer(vectors.transpose(1, 2)).amax(2) for layer in self.convolutions]
        return self.head(torch.cat(pooled, 1).relu())

    def training_step(self, batch: tuple[Tensor, Tensor], index: int) -> Tensor:
        return F.cross_entropy(self(batch[0]), batch[1])

    def configure_optimizers(self):
        optimizer = torch.optim.Adam(self.parameters(), self.optimization.lr)
        steps = self.trainer.estimated_stepping_batches
        schedule = torch.optim.lr_scheduler.LambdaLR(
            optimizer, lambda step: self.optimization.rate_factor(step, steps)
        )
        return [optimizer], [{"scheduler": schedule, "interval": "step"}]


def loader(model: WordClassifier, examples: Examples, batch_size: int, shuffle: bool) -> DataLoader:
    batch = model.read(examples.texts).batch()
    ids = model.vocabulary.ids(batch.lexicon, batch.words)
    rows = [row[:length] for row, length in zip(ids, batch.lengths.tolist(), strict=True)]

    def padded(pairs: list[tuple[Tensor, int]]) -> tuple[Tensor, Tensor]:
        texts, labels = zip(*pairs, strict=True)
        return pad_sequence(list(texts), batch_first=True), torch.tensor(labels)

    pairs = list(zip(rows, examples.labels, strict=True))
    return DataLoader(pairs, batch_size, shuffle, collate_fn=padded)


def main() -> None:
    job = composed_job("train", sys.argv[1:], Path())
    train, test = job.source.split("train"), job.source.split(job["split"])
    training, ours = timed_training(job, job["trainer"]["max_epochs"])
    model = training.run(job.source, Defense())
    right = {"synshield": model.logits(test.texts).argmax(1) == torch.tensor(test.labels)}

    start, size = training.new_model(train.classes), training.optimization.batch_size
    words = Defense().words(model.read(train.texts).counts())
    start.adapt(replace(words, vectors=training.vectors))
    plain, theirs = Plain(start, training.optimization), Stopwatch()
    silent = ("logger", "enable_checkpointing", "enable_progress_bar", "enable_model_summary")
    with warnings.catch_warnings(action="ignore"):
        trainer = Trainer(
            max_epochs=len(ours.epochs), callbacks=[theirs], **dict.fromkeys(silent, False)
        )
        trainer.fit(plain, loader(start, train, size, shuffle=True))
    with torch.no_grad():
        batches = loader(start, test, size, shuffle=False)
        right["plain"] = torch.cat([plain.eval()(ids).argmax(1) == y for ids, y in batches])

    for name, watch in (("synshield", ours), ("plain", theirs)):
        accuracy = right[name].float().mean()
        print(f"{name}: {min(watch.epochs):.2f} s an epoch, {accuracy:.1%} of {len(test):,} texts")
    print(f"{min(theirs.epochs) / min(ours.epochs):.1f} times faster, on {len(train):,} texts")


if __name__ == "__main__":
    main()
