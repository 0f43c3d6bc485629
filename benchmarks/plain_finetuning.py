"""Time an epoch of fine-tuning beside `transformers.Trainer`, and compare their accuracy.

    python benchmarks/plain_finetuning.py dataset=ag_news model=bert dataset.max_train=2000

The Trainer is set up as in its tutorial: shuffled batches with dynamic padding, in float32. The
encoder, batch size, rate and schedule are ours. Its texts are tokenised beforehand, and neither
side validates. It needs `pip install accelerate`.
"""

import sys
import tempfile
import time
from pathlib import Path

import torch
import transformers
from epochs import timed_training
from jobs import composed_job

from synshield.defenses.defense import Defense


def main() -> None:
    job = composed_job("train", ["model=bert", *sys.argv[1:]], Path())
    train, test = job.source.split("train"), job.source.split(job["split"])
    training, stopwatch = timed_training(job, 1)
    ours = training.run(job.source, Defense())

    torch.manual_seed(job["seed"])
    plain, settings = training.new_model(train.classes), training.optimization
    tokenizer, limit = plain.reader.tokenizer, plain.reader.max_tokens
    rows = [
        {**tokenizer(text, truncation=True, max_length=limit), "label": label}
        for text, label in zip(train.texts, train.labels, strict=True)
    ]
    with tempfile.TemporaryDirectory() as folder:
        arguments = transformers.TrainingArguments(
            folder,
            num_train_epochs=1,
            per_device_train_batch_size=settings.batch_size,
            learning_rate=settings.lr,
            weight_decay=settings.weight_decay,
            warmup_steps=round(settings.warmup * len(rows) / settings.batch_size),
            save_strategy="no",
            report_to="none",
            disable_tqdm=True,
            seed=job["seed"],
        )
        collator = transformers.DataCollatorWithPadding(tokenizer)
        trainer = transformers.Trainer(plain.network, arguments, collator, rows)
        started = time.perf_counter()
        trainer.train()
        seconds = {"synshield": stopwatch.epochs[0], "Trainer": time.perf_counter() - started}

    for name, model in (("synshield", ours), ("Trainer", plain.eval())):
        accuracy = (model.logits(test.texts).argmax(1) == torch.tensor(test.labels)).float().mean()
        print(f"{name}: {seconds[name]:.1f} s an epoch, {accuracy:.1%} of {len(test):,} texts")
    print(f"{seconds['Trainer'] / seconds['synshield']:.1f} times faster, on {len(train):,} texts")


if __name__ == "__main__":
    main()
