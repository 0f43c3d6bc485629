"""Several processes on one job.

Rank 0 runs the job as a lone process would. Where the work can be shared it calls `run_on_ranks`,
and the other ranks, which otherwise only wait, join in. They come from srun, submitit or torchrun,
or else rank 0 starts them on its own machine. Lightning's own launchers would run a whole sweep
again in each process, or have to pickle the data and the defense.

torch is imported late, so that a command can answer `--help` without it.
"""

import logging
import os
import subprocess
import sys
import tempfile
import threading
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import timedelta
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from synshield.errors import UserError
from synshield.memory import keep_freed_memory

T = TypeVar("T")
CHILD = f"from {__name__} import serve_parent; serve_parent()"
# The other ranks wait for as long as rank 0 works alone, or waits for another job's model.
TIMEOUT = timedelta(days=30)


class World(NamedTuple):
    """The job's processes, as this one sees them."""

    rank: int = 0
    size: int = 1
    local_rank: int = 0
    nodes: int = 1
    init_method: str = ""  # where torch.distributed's processes find each other


def launched_world() -> World | None:
    """Return this process's world, if a launcher started it as one of several."""
    env = os.environ
    if int(env.get("WORLD_SIZE", 1)) > 1 and "LOCAL_WORLD_SIZE" in env:  # torchrun
        size = int(env["WORLD_SIZE"])
        nodes = size // int(env["LOCAL_WORLD_SIZE"])
        return World(int(env["RANK"]), size, int(env["LOCAL_RANK"]), nodes, "env://")
    # SLURM_NTASKS would not do: a batch script and an interactive shell have it too.
    from_srun = int(env.get("SLURM_STEP_NUM_TASKS", 1)) > 1 and "SLURM_PTY_PORT" not in env
    if not (from_srun or int(env.get("SUBMITIT_LOCAL_NTASKS", 1)) > 1):
        return None
    from submitit.local.local import LocalJobEnvironment
    from submitit.slurm.slurm import SlurmJobEnvironment

    job = SlurmJobEnvironment() if from_srun else LocalJobEnvironment()
    host = env.get("MASTER_ADDR") or (job.hostnames[0] if job.num_nodes > 1 else "127.0.0.1")
    step = f"{job.job_id}.{env.get('SLURM_STEP_ID')}"
    port = env.get("MASTER_PORT") or 20_000 + zlib.crc32(step.encode()) % 10_000
    address = f"tcp://{host}:{port}"
    return World(job.global_rank, job.num_tasks, job.local_rank, job.num_nodes, address)


class ProcessGroup:
    """This process's ties to the others. There is one, as torch.distributed has one world."""

    def __init__(self) -> None:
        self.world = World()
        self.active = False  # whether a `launched` block is looking after it
        self.from_launcher = False
        self._messages: Any = None
        self._cleanup = ExitStack()

    def join(self, world: World) -> None:
        """Open the default process group, which Lightning's DDP then uses, and one for messages."""
        import torch
        import torch.distributed as dist

        on_gpus = torch.cuda.is_available() and dist.is_nccl_available()
        backend = "cpu:gloo,cuda:nccl" if on_gpus else "gloo"
        dist.init_process_group(backend, world.init_method, rank=world.rank, world_size=world.size)
        self._cleanup.callback(dist.destroy_process_group)
        self.world, self._messages = world, dist.new_group(backend="gloo", timeout=TIMEOUT)

    def spawn(self, size: int) -> None:
        """Start the other ranks on this machine, and share its threads out."""
        import torch

        folder = self._cleanup.enter_context(tempfile.TemporaryDirectory())
        init_method = f"file://{Path(folder, 'rendezvous')}"
        self._cleanup.callback(torch.set_num_threads, torch.get_num_threads())
        torch.set_num_threads(max(1, torch.get_num_threads() // size))
        for rank in range(1, size):
            child = subprocess.Popen(
                [sys.executable, "-P", "-c", CHILD, str(rank), str(size), init_method],
                stdin=subprocess.PIPE,
                env=os.environ | {"OMP_NUM_THREADS": str(torch.get_num_threads())},
                start_new_session=True,  # Ctrl-C is for rank 0 alone
            )
            self._cleanup.enter_context(child)
            self._cleanup.callback(child.kill)
        self.join(World(0, size, 0, 1, init_method))

    def shut_down(self) -> None:
        if self.world.size > 1 and not self.world.rank:
            with suppress(RuntimeError):  # the others are gone already
                self.broadcast(None)
        self.leave()

    def leave(self) -> None:
        # The others notice our going only once nothing holds the group's sockets.
        self.world, self._messages, self.from_launcher = World(), None, False
        self._cleanup.close()

    def broadcast(self, message: object) -> Any:
        """Return rank 0's message, in every process."""
        import torch.distributed as dist

        box = [message]
        dist.broadcast_object_list(box, src=0, group=self._messages)
        return box[0]

    def all_gather(self, message: object) -> list[Any]:
        import torch.distributed as dist

        messages = [None] * self.world.size
        dist.all_gather_object(messages, message, group=self._messages)
        return messages

    def serve(self) -> None:
        """Do the work that rank 0 sends, until it has no more."""
        keep_freed_memory()
        logging.disable(logging.WARNING)  # rank 0 says the same
        while request := self.broadcast(None):
            import_path, prepare = request
            sys.path += [folder for folder in import_path if folder not in sys.path]
            self.run(prepare)

    def run(self, prepare: Callable[[], Callable[[], Any]]) -> list[Any]:
        """Prepare, and work if every rank is ready. Rank 0 gets each rank's result or error."""
        try:
            work, failure = prepare(), None
        except Exception as error:
            kind = UserError if isinstance(error, UserError) else RuntimeError
            failure = kind(f"Process {self.world.rank} could not start: {error}")
        if any(failures := self.all_gather(failure)):
            return failures
        try:
            outcome = work()
        except UserError as error:  # after any other, the rest may be waiting for our gradients
            outcome = error
        if self.world.rank:
            return self.all_gather(outcome)
        return [outcome, *self.all_gather(None)[1:]]  # no other rank needs it, and it may be large


group = ProcessGroup()


@contextmanager
def launched() -> Iterator[bool]:
    """Yield True in the process that is to run the job. In any other, serve, then yield False."""
    if group.active:
        yield True
        return
    group.active = True
    try:
        if world := launched_world():
            group.join(world)
            group.from_launcher = True
        if world and world.rank:
            try:
                group.serve()
            except RuntimeError as error:
                # Submitit would file an exception as the result of a job that is being requeued.
                raise SystemExit(f"Process {world.rank} stopped: {error}") from error
        yield not group.world.rank
    finally:
        group.active = False
        group.shut_down()


def run_on_ranks(
    size: int, work: Callable[[], T], prepare: Callable[[], Callable[[], T]]
) -> list[T]:
    """Run `work` here, and the same work in `size - 1` other ranks. Return the results by rank.

    Args:
        prepare: is pickled, and builds another rank's `work`.
    """
    if size == 1:
        return [work()]
    try:
        if group.world.size != size:
            group.shut_down()
            group.spawn(size)
        group.broadcast((sys.path, prepare))
        outcomes = group.run(lambda: work)
    except BaseException:
        group.leave()
        raise
    for outcome in outcomes:
        if isinstance(outcome, Exception):
            raise outcome
    return outcomes


def serve_parent() -> None:
    """Be a rank that rank 0 has started."""

    def end_with_parent() -> None:
        os.read(sys.stdin.fileno(), 1)  # returns when the parent's end of the pipe closes
        os._exit(0)

    threading.Thread(target=end_with_parent, daemon=True).start()
    rank, size = map(int, sys.argv[1:3])
    group.join(World(rank, size, rank, 1, sys.argv[3]))
    group.serve()
