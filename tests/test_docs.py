"""The manual's links lead somewhere, and its commands that need no download or cluster run."""

import csv
import gzip
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import joblib
import openpyxl
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from tiny_transformers import tiny_transformer

from synshield.data.demo import DemoSource, demo_synonyms

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
NEEDS_MORE = re.compile(
    r"^(make|export|srun|torchrun|wandb) |pip install|benchmarks/|launcher=slurm|:service"
    r"|dataset=(?!file)|experiment=|model\.name=|\$[A-Z]|\.ckpt$|path/to|checkpoint=model"
    r"|multirun/sem_delta|results/|evaluate\(pipeline"
)
# Added to the commands that match, in place of downloads and to keep the long ones short.
ADDED = {
    r"dataset=file": "threat=papers synonyms.path=synonyms.json samples=4",
    r"dataset\.train=": "embeddings.path=random trainer.max_epochs=1",
    r" -m ": "dataset.max_train=64 trainer.max_epochs=1 samples=4 model.embedding_size=16",
    r"optuna": "hydra.sweeper.n_trials=2",
}
BLOCK = re.compile(r'^```(\w+)(?: title="(.+)")?\n(?s:(.*?))^```', re.MULTILINE)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_a_file_and_a_heading(page):
    text = BLOCK.sub("", page.read_text())
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / name if name else page
        assert target.exists(), name
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            slugs = [re.sub(r"[^\w\- ]", "", line.lower()).replace(" ", "-") for line in headings]
            assert anchor in slugs, f"{name}#{anchor}"


def offline_steps(page):
    """Yield (file, text) for each file that a page writes, and (None, command) for each to run."""
    for language, file, code in BLOCK.findall(page.read_text()):
        if file:
            yield file, code
        elif language == "python" and not NEEDS_MORE.search(code):
            yield None, [sys.executable, "-c", code]
        elif language == "sh" and '="' not in code:  # those only define shorthands
            for line in filter(None, code.replace("\\\n", "").splitlines()):
                if not NEEDS_MORE.search(line):
                    added = [keys for pattern, keys in ADDED.items() if re.search(pattern, line)]
                    yield None, ["bash", "-ec", " ".join([line.partition(" #")[0], *added])]


@pytest.fixture(scope="module")
def readers_files(tmp_path_factory):
    """The files that the manual takes its reader to have."""
    folder = tmp_path_factory.mktemp("reader")
    sample = DemoSource().split("test")
    rows = [(text, ("neg", "pos")[y]) for text, y in zip(sample.texts, sample.labels, strict=True)]
    for name in ("reviews.csv", "mail.csv"):
        with (folder / name).open("w", newline="") as stream:
            csv.writer(stream).writerows([("text", "label"), *rows])
    fields, titled = ("title", "body", "label"), [("Our stay", *row) for row in rows]
    book = openpyxl.Workbook()
    for row in (fields, *titled[20:]):
        book.active.append(row)
    book.save(folder / "train.xlsx")
    lines = (json.dumps(dict(zip(fields, row, strict=True))) for row in titled[:20])
    (folder / "test.jsonl.gz").write_bytes(gzip.compress("\n".join(lines).encode()))
    (folder / "synonyms.json").write_text(json.dumps(demo_synonyms()))
    vectors = (f"{word} {n % 7} {n % 5} 1\n" for n, word in enumerate(demo_synonyms()))
    (folder / "vectors.txt").write_text("".join(vectors))
    pipeline = make_pipeline(TfidfVectorizer(), LogisticRegression())
    joblib.dump(pipeline.fit(*zip(*rows, strict=True)), folder / "pipeline.joblib")
    tiny_transformer(folder / "my-model", classes=["neg", "pos"])
    for script in ("train.py", "attack.py"):
        shutil.copy(ROOT / script, folder)
    return folder


GUIDES = [page for page in PAGES if any(offline_steps(page))]


def test_the_guides_have_commands_to_run():
    guides = {"README", "own-model", "data", "sweeps", "report", "config", "extending", "python"}
    assert guides <= {page.stem for page in GUIDES}


@pytest.mark.parametrize("page", GUIDES, ids=lambda page: page.name)
def test_offline_commands_run(page, readers_files, tmp_path):
    shutil.copytree(readers_files, tmp_path, dirs_exist_ok=True)
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | {"PATH": path, "HF_HUB_OFFLINE": "1"}
    for file, step in offline_steps(page):
        if file:
            (tmp_path / file).parent.mkdir(parents=True, exist_ok=True)
            with (tmp_path / file).open("a") as stream:
                stream.write(step)
            continue
        done = subprocess.run(step, cwd=tmp_path, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, f"{step[-1]}\n{done.stdout}\n{done.stderr}"
