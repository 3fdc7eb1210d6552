"""Records how PyTorch trains each layer, optimizer and schedule, in fixtures/training.json, for `follow.mjs`.

Run it with any Python that has PyTorch, after changing a case: python tests/package/training/record.py
"""

import json
import math
import re
from pathlib import Path

import torch

STEPS = 20
IMAGES = [2, 4, 6, 5]
SEQUENCES = [4, 3, 6]


def layer(name, args, inputs, call=None, **options):
    """An input is the shape of some floats, or a tensor written out as {dtype, data}, or a list of inputs."""
    return {"layer": [name, args, options], "inputs": inputs, "call": call, "optimizer": ["SGD", [], {"lr": 0.1}]}


def optimizer(name, *schedules, **options):
    return layer("Linear", [6, 3], [SEQUENCES]) | {"optimizer": [name, [], options], "schedules": schedules}


def scheduled(*schedules):
    return optimizer("SGD", *schedules, lr=0.2)


def bools(data):
    return {"dtype": "bool", "data": data}


WARM_UP = ["LinearLR", [], {"startFactor": 0.1, "totalIters": 4}]
COSINE = ["CosineAnnealingLR", [7], {"etaMin": 0.01}]
PADDING = bools([[False, False, False, True], [False, True, False, False], [False] * 4])

CASES = [
    layer("Linear", [6, 2], [SEQUENCES], bias=False),
    layer("Embedding", [5, 3], [{"dtype": "int32", "data": [[0, 4, 1], [1, 1, 3]]}], paddingIdx=-1),
    layer("Conv1d", [3, 2, 3], [SEQUENCES], stride=2, padding=1),
    layer("Conv1d", [3, 2, 4], [SEQUENCES], padding="same", paddingMode="circular"),
    layer("Conv2d", [4, 6, [3, 2]], [IMAGES], stride=[2, 1], padding=1, dilation=[1, 2], groups=2),
    layer("Conv2d", [4, 2, 3], [IMAGES], padding=[2, 1], paddingMode="reflect", bias=False),
    layer("ConvTranspose2d", [4, 6, 3], [IMAGES], stride=2, padding=1, outputPadding=1, groups=2),
    layer("BatchNorm1d", [3], [SEQUENCES], momentum=None),
    layer("BatchNorm1d", [6], [[5, 6]], trackRunningStats=False),
    layer("BatchNorm2d", [4], [IMAGES]),
    layer("BatchNorm2d", [4], [IMAGES], affine=False, momentum=0.3, eps=0.01),
    layer("LayerNorm", [[3, 6]], [SEQUENCES]),
    layer("LayerNorm", [6], [SEQUENCES], bias=False),
    layer("GroupNorm", [2, 4], [IMAGES]),
    layer("MultiheadAttention", [6, 2], [SEQUENCES] * 3, {"keyPaddingMask": PADDING}),
    layer("MultiheadAttention", [6, 3], [SEQUENCES, [4, 2, 5], [4, 2, 1]], {"attnMask": [12, 3, 2]}, kdim=5, vdim=1, batchFirst=True),
    layer("MultiheadAttention", [6, 2], [[2, 6]] * 3, {"attnMask": bools([[False, True], [False, False]]), "averageAttnWeights": False}, bias=False),
    layer("RNN", [6, 3], [SEQUENCES], nonlinearity="relu"),
    layer("RNN", [6, 3], [[5, 6], [2, 3]], numLayers=2, bias=False),
    layer("GRU", [6, 2], [SEQUENCES, [2, 4, 2]], bidirectional=True, batchFirst=True),
    layer("LSTM", [6, 2], [SEQUENCES], numLayers=2, bidirectional=True),
    layer("LSTM", [6, 2], [SEQUENCES, [[1, 3, 2], [1, 3, 2]]]),
    layer("MaxPool2d", [3], [IMAGES], stride=2, padding=1, ceilMode=True),
    layer("AvgPool2d", [2], [IMAGES], padding=1, countIncludePad=False),
    layer("AdaptiveAvgPool2d", [[4, None]], [IMAGES]),
    layer("Upsample", [], [IMAGES], scaleFactor=1.5, mode="bilinear"),
    layer("LeakyReLU", [0.2], [SEQUENCES]),
    layer("GELU", [], [SEQUENCES], approximate="tanh"),
    layer("LogSoftmax", [], [SEQUENCES], dim=2),
    layer("Softmax", [1], [SEQUENCES]),
    *(layer(name, [], [SEQUENCES]) for name in "Identity Flatten ReLU Tanh Sigmoid SiLU ELU Softplus".split()),
    *(layer(f"{name}Loss", [], [SEQUENCES] * 2, reduction="none") for name in "MSE L1 Huber BCEWithLogits".split()),
    layer("KLDivLoss", [], [SEQUENCES] * 2, reduction="batchmean", logTarget=True),
    *(layer(f"{name}Loss", [], [[3, 4], {"dtype": "int32", "data": [3, 0, 1]}], ignoreIndex=1) for name in ["CrossEntropy", "NLL"]),
    optimizer("SGD"),
    optimizer("SGD", lr=0.1, momentum=0.9, dampening=0.3, weightDecay=0.1),
    optimizer("SGD", lr=0.01, momentum=0.9, nesterov=True, maximize=True),
    optimizer("Adam"),
    optimizer("Adam", lr=0.1, betas=[0.8, 0.7], eps=0.01, weightDecay=0.1, amsgrad=True),
    optimizer("AdamW", lr=0.05),
    optimizer("AdamW", COSINE, lr=0.05, weightDecay=0.5, maximize=True),
    optimizer("RMSprop"),
    optimizer("RMSprop", alpha=0.9, eps=0.001, weightDecay=0.1, momentum=0.5, centered=True),
    optimizer("SGD", lr=0.5) | {"clip": [0.15, 2]},
    optimizer("SGD", lr=0.5) | {"clip": [0.05, "Infinity"]},
    scheduled(["StepLR", [6], {"gamma": 0.5}]),
    scheduled(["ExponentialLR", [0.9], {}], WARM_UP),
    scheduled(["SequentialLR", [[WARM_UP, COSINE], [4]], {}]),
]


def wave(shape, seed):
    """Values from -1 to 1 that both languages can compute, so that none has to be stored."""
    i = torch.arange(math.prod(shape), dtype=torch.float64)
    return torch.sin(seed * 1.3 + i * 0.7 + i * i * 0.13).reshape(shape)


def python(options):
    return {re.sub("[A-Z]", lambda letter: "_" + letter[0].lower(), name): value for name, value in options.items()}


def tensors(spec, seed):
    if isinstance(spec, bool):
        return spec
    if isinstance(spec, dict):
        return torch.tensor(spec["data"])
    if isinstance(spec[0], list):
        return tuple(tensors(part, seed + i) for i, part in enumerate(spec))
    return wave(spec, seed).requires_grad_()


def flat(nested):
    return [nested] if torch.is_tensor(nested) else [tensor for part in nested for tensor in flat(part)]


def schedule(descent, name, args, options):
    if name == "SequentialLR":
        args = [[schedule(descent, *part) for part in args[0]], args[1]]
    return getattr(torch.optim.lr_scheduler, name)(descent, *args, **python(options))


def record(case):
    name, args, options = case["layer"]
    module = getattr(torch.nn, name)(*args, **python(options)).double()
    for i, parameter in enumerate(module.parameters()):
        parameter.data = wave(parameter.shape, 10 + i) / 2
    inputs = [tensors(spec, 2 * i) for i, spec in enumerate(case["inputs"])]
    call = {name: tensors(spec, 7) for name, spec in python(case["call"] or {}).items()}
    trained = [*module.parameters(), *(tensor for tensor in flat(inputs) if tensor.requires_grad)]
    descent = getattr(torch.optim, case["optimizer"][0])(trained, **python(case["optimizer"][2]))
    schedules = [schedule(descent, *spec) for spec in case.get("schedules", [])]

    def loss():
        return sum((output - wave(output.shape, 20)).square().mean() for output in flat(module(*inputs, **call)))

    losses = []
    for _ in range(STEPS):
        descent.zero_grad()
        losses.append(loss())
        losses[-1].backward()
        if "clip" in case:
            torch.nn.utils.clip_grad_norm_(trained, case["clip"][0], float(case["clip"][1]))
        for stepper in [descent, *schedules]:
            stepper.step()
    module.eval()
    digits = lambda tensor: float(f"{tensor.item():.11g}")
    state = {key: [list(value.shape), digits((value * wave(value.shape, 30)).sum())] for key, value in module.state_dict().items()}
    return case | {"losses": [digits(value) for value in [*losses, loss()]], "state": state}


lines = [json.dumps(record(case), separators=(",", ":")) for case in CASES]
(Path(__file__).parents[1] / "fixtures/training.json").write_text("[\n" + ",\n".join(lines) + "\n]\n")
