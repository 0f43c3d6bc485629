"""The matrix products that most of a word model's time goes into."""

import torch
import torch.nn.functional as F
from torch import Tensor

_IMAGES = 16  # below this batch size, torch keeps a one-thread 1×1 convolution from oneDNN


def has_fast_bfloat16(device: torch.device) -> bool:
    """Say whether the hardware multiplies bfloat16 itself; emulating it is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()


def project(vectors: Tensor, weight: Tensor) -> Tensor:
    """Return `vectors @ weight.T` for (U, D) vectors and an (outputs, D) weight.

    On a CPU, torch gives float32 matrix products to MKL, which runs at less than half the speed
    of oneDNN on AMD processors. Its own product has no gradient; a 1×1 convolution has, and
    reaches it too. It compiles a kernel for each new shape, so the row count is rounded
    up to one of a few.
    """
    count = len(vectors)
    if vectors.is_cpu and count >= _IMAGES and _is_plain_inference(vectors, weight):
        granule = max(_IMAGES // 2, 1 << (count.bit_length() - 4))
        padded = F.pad(vectors, (0, 0, 0, -count % granule))
        return torch.ops.mkldnn._linear_pointwise(padded, weight, None, "none", [], "")[:count]
    if not vectors.is_cpu or count < 4 * _IMAGES:
        return F.linear(vectors, weight)
    granule = max(2 * _IMAGES, 1 << (count.bit_length() - 4))
    padded = F.pad(vectors, (0, 0, 0, -count % granule))
    if torch.is_autocast_enabled("cpu"):
        return F.linear(padded, weight)[:count]
    images = padded.view(_IMAGES, -1, 1, vectors.shape[1]).permute(0, 3, 1, 2)
    products = F.conv2d(images, weight[:, :, None, None])
    return products.permute(0, 2, 3, 1).reshape(len(padded), -1)[:count]


def _is_plain_inference(vectors: Tensor, weight: Tensor) -> bool:
    return (
        vectors.dtype == weight.dtype == torch.float32
        and not (torch.is_grad_enabled() or torch.is_autocast_enabled("cpu"))
        and torch.backends.mkldnn.is_available()
    )


def weighted_sums(
    source: Tensor, rows: Tensor, weights: Tensor, targets: Tensor, size: int
) -> Tensor:
    """Return (size, D), to whose row `targets[i]` each `weights[i] × source[rows[i]]` is added."""
    order = targets.int().sort(stable=True).indices
    counts = targets.bincount(minlength=size)
    starts = counts.cumsum(0) - counts
    return F.embedding_bag(
        rows[order], source.detach(), starts, mode="sum", per_sample_weights=weights[order]
    )
