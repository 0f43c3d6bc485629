"""Several processes update the embeddings as one does, on a backend that has no sparse sums."""

import subprocess
import sys

SCRIPT = """
import torch
from torch.distributed.algorithms.ddp_comm_hooks.default_hooks import allreduce_hook
from pytorch_lightning.strategies import DDPStrategy

import synshield
from synshield.data.demo import DemoSource

all_reduce = torch.distributed.all_reduce

def dense_only(tensor, *arguments, **named):
    assert not tensor.is_sparse, "NCCL cannot reduce this"
    return all_reduce(tensor, *arguments, **named)

class LikeNCCL(DDPStrategy):
    def _register_ddp_hooks(self):  # so that DDP's own sums go through dense_only too
        self.model.register_comm_hook(None, allreduce_hook)

torch.distributed.all_reduce = dense_only
rows = DemoSource().split("test").sample(42, 0)  # 40 of them are for training

def trained(**trainer):
    return synshield.train(
        "cnn", rows.texts, rows.labels, embeddings="random",
        model_settings={"embedding_size": 8, "filters": 2, "dropout": 0.0},
        optimizer={"batch_size": 5, "lr": 0.01, "weight_decay": 0.5},
        trainer={"accelerator": "cpu", "precision": "32-true"} | trainer,
    ).state_dict()

together = trained(devices=2, strategy=LikeNCCL(start_method="fork"))
torch.testing.assert_close(together, trained(accumulate_grad_batches=2))
"""


def test_two_processes_train_what_one_does_on_both_their_batches(tmp_path):
    done = subprocess.run([sys.executable, "-c", SCRIPT], cwd=tmp_path, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
