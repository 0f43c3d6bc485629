"""`synshield-demo`: normal and defended models on the built-in data, attacked and compared."""

import argparse
from pathlib import Path

from synshield.cli.main import attack
from synshield.cli.overrides import verbatim
from synshield.cli.report import main as report

SWEEP = ("--multirun", "defense=normal,sem,atfl,ibp", "attack=fgpm,pwws,auto")


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="synshield-demo",
        description="Train four Word-CNNs on a small synthetic corpus, attack them and write a "
        "report. It needs no network.",
    )
    parser.add_argument("folder", nargs="?", type=Path, default=Path("outputs/demo"))
    folder = parser.parse_args().folder.expanduser()
    folders = [verbatim("hydra.sweep.dir", str(folder)), verbatim("store", str(folder / "store"))]
    attack([*SWEEP, *folders])
    report([str(folder)])
