"""The built wheel, installed in an environment of its own and run from another folder."""

import os
import subprocess
import sys
import sysconfig
import venv
from importlib.metadata import distributions
from pathlib import Path

from commands import TINY, examples_in, jobs_in

PROJECT = Path(__file__).parents[2]

OWN_CODE = """
import torch.nn.functional as F
from synshield.attacks.attack import Attack
from synshield.defenses.defense import Defense, Step

class EachSwap(Attack):
    name = "each_swap"

    def search(self, oracle):
        rows = oracle.open_rows()
        oracle.score_swaps(rows, oracle.space.unchanged()[rows], oracle.allowed[rows])

class Smoothed(Defense):
    def __init__(self, alpha: float):
        self.alpha = alpha

    def step(self, model, batch, labels, progress):
        logits = model(batch)
        return Step(F.cross_entropy(logits, labels, label_smoothing=self.alpha), logits)
"""


def test_the_installed_commands_run_a_sweep_with_ones_own_attack_and_defense(tmp_path):
    env = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}

    def call(*command):
        return subprocess.check_output(command, cwd=tmp_path, env=env, text=True)

    # The wheel is built from the source archive, so both must hold all that is needed.
    call(sys.executable, "-m", "build", "--no-isolation", "--outdir", "dist", PROJECT)
    (wheel,) = tmp_path.glob("dist/*.whl")
    venv.create(tmp_path / "env")
    scripts = tmp_path / "env/bin"
    pip = [sys.executable, "-m", "pip", "--python", scripts / "python", "--isolated"]
    call(*pip, "install", "--no-deps", "--no-index", "--no-compile", wheel)
    # A folder named in a .pth file lends its packages, but not its own editable installs.
    (packages,) = tmp_path.glob("env/lib/*/site-packages")
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    found = call(scripts / "python", "-c", "import synshield; print(synshield.__file__)")
    assert Path(found.strip()).is_relative_to(packages)

    (installed,) = distributions(name="synshield", path=[str(packages)])
    assert {"synshield-train", "synshield-fetch"} <= installed.entry_points.names
    for command in installed.entry_points.names:
        assert command in call(scripts / command, "--help")

    for group in ("attack", "defense"):
        (tmp_path / "mine" / group).mkdir(parents=True)
    (tmp_path / "mine/my_methods.py").write_text(OWN_CODE)
    (tmp_path / "mine/attack/each_swap.yaml").write_text("_target_: my_methods.EachSwap")
    (tmp_path / "mine/defense/smoothed.yaml").write_text(
        "_target_: my_methods.Smoothed\nalpha: 0.1"
    )
    axes = ["defense=normal,smoothed", "attack=fgpm,each_swap"]
    call(scripts / "synshield-attack", "-m", "--config-dir", "mine", *TINY, *axes)
    (sweep,) = tmp_path.glob("multirun/*/*")
    jobs = jobs_in(sweep)
    assert [job["status"] for job in jobs] == ["done"] * 4
    assert (jobs[3]["axes"]["defense"], jobs[3]["axes"]["attack"]) == ("smoothed", "each_swap")
    assert {len(example["swaps"]) for example in examples_in(sweep / "3")} == {0, 1}
    call(scripts / "synshield-report", sweep)
    assert "each_swap" in (sweep / "report.html").read_text()
