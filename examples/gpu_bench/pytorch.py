"""Times PyTorch on a CUDA GPU as `gpu_bench` times gradlens: the same workloads, in float32 without TF32."""

import time
from collections.abc import Callable

import torch
import torch.nn.functional as F

PATIENCE = 0.5

Run = Callable[[], torch.Tensor]


def noise(*shape: int) -> torch.Tensor:
    return (torch.rand(shape, device="cuda") - 0.5) / 8


def matmul(side: int) -> Run:
    a, b = noise(side, side), noise(side, side)
    return lambda: a @ b


def layer(batch: int) -> tuple[torch.Tensor, torch.Tensor]:
    return noise(batch, 128, 28, 28), noise(128, 128, 3, 3)


def convolution(batch: int) -> Run:
    images, weight = layer(batch)
    return lambda: F.conv2d(images, weight, padding=1)


def convolution_gradients(batch: int) -> Run:
    operands = layer(batch)

    def run() -> torch.Tensor:
        images, weight = (operand.detach().requires_grad_() for operand in operands)
        F.conv2d(images, weight, padding=1).square().sum().backward()
        return images.grad.square().sum() * weight.grad

    return run


def training(batch: int) -> Run:
    x = noise(batch, 1024)
    weights = [noise(1024, 1024).requires_grad_() for _ in range(2)]
    optimizer = torch.optim.Adam(weights, 1e-4)

    def step() -> torch.Tensor:
        optimizer.zero_grad()
        loss = ((x @ weights[0]).relu() @ weights[1]).square().mean()
        loss.backward()
        optimizer.step()
        return loss.detach()

    return step


def seconds(run: Run, count: int) -> float:
    start = time.perf_counter()
    for _ in range(count - 1):
        run()
    run().sum().item()
    return time.perf_counter() - start


torch.backends.cuda.matmul.allow_tf32 = False
torch.backends.cudnn.allow_tf32 = False
torch.backends.cudnn.benchmark = True
print(f"PyTorch {torch.__version__} on {torch.cuda.get_device_name()}")
for prepare, sizes in [
    (matmul, [512, 1024, 2047, 4096]),
    (convolution, [1, 16, 128]),
    (convolution_gradients, [1, 16, 128]),
    (training, [16, 512, 8192]),
]:
    for size in sizes:
        run, count = prepare(size), 1
        seconds(run, 2)
        while (elapsed := seconds(run, count)) < PATIENCE:
            count *= 2
        print(f"{prepare.__name__:>40} {size:<5} {elapsed / count * 1e3:>10.3f} ms")
