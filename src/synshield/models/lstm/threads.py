"""Independent pieces of torch work, side by side on a CPU's cores."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import torch

Piece = TypeVar("Piece")
Result = TypeVar("Result")


def on_own_cores(work: Callable[[Piece], Result], pieces: Sequence[Piece]) -> list[Result]:
    """Map `work` over the pieces, each of torch's threads taking whole ones.

    Small kernels scale far better this way than when all the threads share each of them.
    `work` must switch autograd off for itself, as that setting belongs to a thread.
    """
    threads = torch.get_num_threads()
    if min(threads, len(pieces)) == 1:
        return [work(piece) for piece in pieces]
    torch.set_num_threads(1)  # new threads start with this setting
    pool = ThreadPoolExecutor(threads)
    try:
        return list(pool.map(work, pieces))
    finally:
        pool.shutdown(cancel_futures=True)
        torch.set_num_threads(threads)
