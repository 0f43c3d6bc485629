"""Time synshield beside TextAttack: same weights, texts, words, candidates, budget and cores.

TextAttack pins older libraries, so it gets an environment of its own, once:

    python benchmarks/peer.py --setup

Then give options, and any keys of `attack.py` that name a model and its texts:

    python benchmarks/peer.py --searches gsa,pwws dataset=ag_news model=cnn samples=1000
    python benchmarks/peer.py --searches ga,iga,pso --peer-seconds 120 checkpoint=model.ckpt
    python benchmarks/peer.py --searches pwws --tfidf dataset=ag_news
    python benchmarks/peer.py --searches pwws,gsa --auto dataset=ag_news model=lstm
    python benchmarks/peer.py --searches pwws --ours guided,auto --float32 checkpoint=bert.ckpt

TextAttack takes the texts in a shuffled order until its time is up, and we then attack those that
it finished. Start-up is left out on both sides. Our time is all the work from raw texts to checked
results under default settings, and the median of up to five runs where one takes under a second.
"""

import argparse
import dataclasses
import itertools
import json
import os
import platform
import random
import resource
import statistics
import subprocess
import sys
import tempfile
import time
import venv
from importlib.metadata import version
from pathlib import Path
from typing import Any
from unittest import mock

import torch
from jobs import composed_job
from peer_task import TfidfVictim, export_task, is_legal_flip
from rich.console import Console
from rich.table import Table

from synshield.attacks.gsa import GSA
from synshield.data.source import Examples
from synshield.errors import UserError
from synshield.evaluation.evaluator import Evaluator
from synshield.evaluation.results import Results
from synshield.files import cache_folder, digest, file_digest, write_json, write_text
from synshield.jobs.victim import load_victim
from synshield.models.classifier import Classifier
from synshield.presets import build
from synshield.threat.model import ThreatModel

HERE = Path(__file__).parent
SEARCHES = ("gsa", "pwws", "textfooler", "ga", "iga", "pso")
PEER_PACKAGES = ["textattack==0.3.11", "flair>=0.14", "transformers<5", "setuptools<80"]
PEER_PACKAGES += ["pyarrow<21"]

Figures = dict[str, Any]


def set_up(environment: Path) -> None:
    """Install TextAttack, with our own versions of the libraries that run the models."""
    venv.create(environment, with_pip=True)
    python = str(environment / "bin" / "python")
    same = [f"{name}=={version(name).partition('+')[0]}" for name in ("torch", "scikit-learn")]
    # pip backtracks for ever on TextAttack's requirements; uv does not.
    subprocess.run([python, "-m", "pip", "install", "uv", same[0]], check=True)
    install = [python, "-m", "uv", "pip", "install", "--python", python]
    subprocess.run([*install, *same, *PEER_PACKAGES], check=True)


def run_peer(options: argparse.Namespace, folder: Path, task_key: str) -> dict[str, Figures]:
    """Return TextAttack's record of each search. Records are kept for --reuse."""
    scripts = [file_digest(HERE / name) for name in ("peer_textattack.py", "peer_models.py")]
    key = digest(task_key, scripts, options.peer_seconds, torch.get_num_threads(), platform.node())
    paths = {name: cache_folder("peer") / f"{name}-{key}.json" for name in options.searches}
    reused = {name for name, path in paths.items() if options.reuse and path.exists()}
    if wanted := [name for name in paths if name not in reused]:
        # Without these two files, importing TextAttack needs data that no search here uses.
        write_text(folder / "post_install_check_3", "")
        write_text(folder / "corpora" / "stopwords" / "english", "the\n")
        command = [options.environment / "bin" / "python", HERE / "peer_textattack.py", folder]
        command += [str(options.peer_seconds), str(torch.get_num_threads()), *wanted]
        variables = os.environ | dict.fromkeys(["TA_CACHE_DIR", "NLTK_DATA"], str(folder))
        variables |= {"HF_HUB_OFFLINE": "1", "PYTHONWARNINGS": "ignore::FutureWarning"}
        if subprocess.run(command, env=variables, check=False).returncode:
            raise UserError("TextAttack's side failed, for the reason above.")
        for name in wanted:
            write_json(paths[name], json.loads((folder / f"{name}.json").read_text()))
    return {
        name: json.loads(path.read_text()) | {"reused": name in reused}
        for name, path in paths.items()
    }


@dataclasses.dataclass
class Contest:
    """Our side, on the texts in the order in which TextAttack takes them."""

    model: Classifier
    threat: ThreatModel
    examples: Examples
    overrides: list[str]
    folder: Path

    def run(self, attack: str, texts: int, *more: str) -> Results:
        job = composed_job("attack", [*self.overrides, f"attack={attack}", *more], self.folder)
        keys = ("seed", "max_queries", "max_seconds", "certify")
        settings = {key: job[key] for key in keys}
        evaluator = Evaluator(self.model, build(job["attack"]), self.threat, **settings)
        examples, times = self.examples.take(range(texts)), []
        while len(times) < 5 and (not times or times[0] < 1):
            started = time.perf_counter()
            results = evaluator.run(examples)
            times.append(time.perf_counter() - started)
        return dataclasses.replace(results, attack_seconds=statistics.median(times))

    def compare(self, attacks: list[str], record: Figures, float32: bool) -> Figures:
        answers = record["texts"]
        runs = {attack: self.run(attack, len(answers)) for attack in attacks}
        if float32:
            with mock.patch.object(self.model, "screens_in_bfloat16", False):
                runs |= {f"{attack} float32": self.run(attack, len(answers)) for attack in attacks}
        ours = runs[attacks[0]]
        held = [answer["outcome"] == "survived" for answer in answers]
        false_claims = sum(
            not is_legal_flip(self.model, self.threat, verdict, answer["adversarial"])
            for verdict, answer in zip(ours.examples, answers, strict=True)
            if answer["outcome"] == "broken"
        )
        peer = {
            "seconds": sum(answer["seconds"] for answer in answers),
            "queries": sum(answer["queries"] for answer in answers),
            "attacked_accuracy": statistics.mean(held),
            "flips": sum(answer["outcome"] == "broken" for answer in answers),
            "illegal_flips": false_claims,
            **{key: value for key, value in record.items() if key != "texts"},
        }
        return {
            "texts": len(answers),
            "clean_accuracy": ours.clean_accuracy,
            "textattack": peer,
            "ours": {
                name: figures(run, answers) | {"ratio": peer["seconds"] / run.attack_seconds}
                for name, run in runs.items()
            },
        }

    def time_to_reach(self, accuracy: float, texts: int) -> Figures | None:
        """Time `auto` under the smallest limit on queries, of 2, 3, 4, 6, 8…, that gets there."""
        for power in itertools.count():
            for limit in (2 << power, 3 << power):
                results = self.run("auto", texts, f"max_queries={limit}")
                if results.attacked_accuracy <= accuracy:
                    return {"max_queries": limit, **figures(results)}
                if all(example.queries < limit for example in results.examples):
                    return None
        raise AssertionError


def figures(ours: Results, answers: list[Figures] | None = None) -> Figures:
    found: Figures = {
        "seconds": ours.attack_seconds,
        "queries": ours.queries,
        "attacked_accuracy": ours.attacked_accuracy,
        "flips": len(ours.having("broken")),
        "certified": len(ours.having("certified")),
    }
    if answers:
        pairs = zip(ours.examples, answers, strict=True)
        flips = [(mine.outcome == "broken", other["outcome"] == "broken") for mine, other in pairs]
        found["only_we_broke"] = flips.count((True, False))
        found["only_textattack_broke"] = flips.count((False, True))
    return found


def add_auto(contest: Contest, records: dict[str, Figures], rows: dict[str, Figures]) -> None:
    whole = contest.run("auto", max(row["texts"] for row in rows.values()))
    for search, row in rows.items():
        part = dataclasses.replace(whole, examples=whole.examples[: row["texts"]])
        row["auto"] = figures(part, records[search]["texts"])
        if part.n < whole.n:  # a verdict is the same in any company, but these were not timed
            row["auto"]["seconds"] = None
    if row := rows.get("pwws", {}):
        peer = row["textattack"]
        reached = None
        if row["auto"]["attacked_accuracy"] <= peer["attacked_accuracy"]:
            reached = contest.time_to_reach(peer["attacked_accuracy"], row["texts"])
        row["auto_reaches"] = reached and reached | {"ratio": peer["seconds"] / reached["seconds"]}


def show(rows: dict[str, Figures]) -> None:
    headings = ("Search", "Texts", "Side", "Seconds", "Times faster", "Queries a text", "Accuracy")
    table = Table(*headings, "Flips", "Broke alone", "Certified")
    for search, row in rows.items():
        peer = row["textattack"]
        sides = {
            "TextAttack (reused)" if peer["reused"] else "TextAttack": peer,
            **{f"our {name}": side for name, side in row["ours"].items()},
        }
        if "auto" in row:
            sides["auto"] = row["auto"]
        if reached := row.get("auto_reaches"):
            sides[f"auto max_queries={reached['max_queries']}"] = reached
        for name, side in sides.items():
            first, seconds = side is peer, side["seconds"]
            alone = "only_we_broke" in side
            table.add_row(
                *((search, str(row["texts"])) if first else ("", "")),
                name,
                f"{seconds:.3f}" if seconds else "",
                f"{peer['seconds'] / seconds:.1f}" if seconds and not first else "",
                f"{side['queries'] / row['texts']:,.0f}",
                f"{side['attacked_accuracy']:.1%}",
                str(side["flips"]),
                f"{side['only_we_broke']} to {side['only_textattack_broke']}" if alone else "",
                str(side.get("certified", "")),
            )
        table.add_section()
    console = Console(width=140)
    console.print(table)
    for search, row in rows.items():
        if count := row["textattack"]["illegal_flips"]:
            console.print(
                f"{search}: {count} of TextAttack's flips fail our check, yet count above."
            )
        if row.get("auto_reaches", True) is None:
            console.print("auto did not get down to the accuracy of TextAttack's PWWS.")


def benchmark(options: argparse.Namespace, folder: Path) -> Figures:
    job = composed_job("attack", options.overrides, folder)
    model = TfidfVictim(job.source) if options.tfidf else load_victim(job, GSA()).model
    sample = job.sample()
    sample = sample.take(random.Random(0).sample(range(len(sample)), len(sample)))
    examples, task_key = export_task(model, job.threat, sample, folder)
    records = run_peer(options, folder, task_key)
    contest = Contest(model, job.threat, examples, options.overrides, folder)
    contest.run((options.ours or options.searches)[0], 1)  # start-up
    rows = {
        search: contest.compare(options.ours or [search], record, options.float32)
        for search, record in records.items()
    }
    if options.auto:
        add_auto(contest, records, rows)
    show(rows)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    print(f"Our process took {peak:.1f} GB at most.")
    if left_out := len(sample) - len(examples):
        print(f"{left_out} texts were left out: TextAttack cannot be given the same words.")
    return {
        "arguments": sys.argv[1:],
        "model": type(model).__name__,
        "threads": torch.get_num_threads(),
        "versions": {name: version(name) for name in ("synshield", "torch")},
        "threat": job.threat.describe(),
        "left_out": left_out,
        "peak_gigabytes": peak,
        "searches": rows,
    }


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("overrides", nargs="*", metavar="KEY=VALUE", help="as for attack.py")
    add("--searches", type=lambda text: text.split(","), default=SEARCHES, help=",".join(SEARCHES))
    add("--peer-seconds", type=float, default=60.0, help="TextAttack's time a search (60)")
    add("--ours", type=lambda text: text.split(","), help="our attacks, if not the same searches")
    add("--float32", action="store_true", help="also time a transformer without bfloat16")
    add("--auto", action="store_true", help="also compare attack=auto, and time it down to PWWS")
    add("--tfidf", action="store_true", help="attack TF-IDF + logistic regression, as a function")
    add("--reuse", action="store_true", help="take TextAttack's figures from an equal earlier run")
    add("--output", type=Path, help="a JSON file for the figures")
    add("--environment", type=Path, default=HERE.parent / ".venv-peer", help="(.venv-peer)")
    add("--setup", action="store_true", help="install TextAttack into the environment, and stop")
    options = parser.parse_intermixed_args()
    if options.setup:
        return set_up(options.environment)
    if unknown := set(options.searches) - set(SEARCHES):
        parser.error(f"TextAttack has no {min(unknown)}. Choose from {', '.join(SEARCHES)}.")
    if not (options.environment / "bin" / "python").exists():
        parser.error(f"{options.environment} is not an environment. Run with --setup first.")
    try:
        with tempfile.TemporaryDirectory() as folder:
            report = benchmark(options, Path(folder))
    except UserError as error:
        sys.exit(f"Error: {error}")
    if options.output:
        write_json(options.output, report)
    return None


if __name__ == "__main__":
    os.environ["CUDA_VISIBLE_DEVICES"] = ""  # both sides run on the same cores
    main()
