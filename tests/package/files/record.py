"""Writes the files that files.test.mjs reads. It needs NumPy, PyTorch and safetensors; the tests do not."""

from pathlib import Path

import numpy as np
import torch
from safetensors.torch import save_file

FOLDER = Path(__file__).parent.parent / "fixtures" / "files"
FLOATS = [1.5, -0.0, 2**-24, float("nan"), float("inf"), -float("inf")]
INT32_ENDS = [-(2**31), -1, 2**31 - 1]
CUBE = np.arange(24).reshape(2, 3, 4)

tensors = {name: torch.tensor(FLOATS, dtype=getattr(torch, name)) for name in ["float16", "bfloat16", "float32"]}
tensors |= {
    "float64": torch.tensor([0.1, 1e300], dtype=torch.float64),
    "int64": torch.tensor(INT32_ENDS),
    "int32": torch.tensor(INT32_ENDS, dtype=torch.int32),
    "int16": torch.tensor([-32768, 32767], dtype=torch.int16),
    "int8": torch.tensor([-128, 127], dtype=torch.int8),
    "uint8": torch.tensor([0, 128, 255], dtype=torch.uint8),
    "bool": torch.tensor([True, False, True]),
    "cube": torch.tensor(CUBE, dtype=torch.float32),
    "scalar": torch.tensor(7),
    "empty": torch.zeros(2, 0, 3),
    "__proto__": torch.tensor([1.0]),
    'größe "1"': torch.tensor([2.0]),
}
save_file(tensors, FOLDER / "kinds.safetensors", metadata={"format": "pt", "__proto__": "naïve\n"})
save_file({"ids": torch.tensor([0, 2**31])}, FOLDER / "too-large.safetensors")
save_file({"scale": torch.ones(2).to(torch.float8_e4m3fn)}, FOLDER / "float8.safetensors")

arrays = {
    "float16": np.array(FLOATS, "<f2"),
    "float32": np.array(FLOATS, "<f4"),
    "float16-big-endian": np.array(FLOATS, ">f2"),
    "float32-big-endian": np.array(FLOATS, ">f4"),
    "float64-big-endian": np.array([0.1, 1e300], ">f8"),
    "int64": np.array(INT32_ENDS, "<i8"),
    "int64-big-endian": np.array(INT32_ENDS, ">i8"),
    "uint8": np.array([0, 128, 255], "u1"),
    "bool": np.array([True, False, True]),
    "cube-fortran": np.asfortranarray(CUBE, "<f4"),
    "scalar": np.array(7),
    "empty": np.zeros((2, 0, 3), "<f4"),
    "too-small": np.array([0, -(2**31) - 1], "<i8"),
    "too-large": np.array([0, 2**64 - 1], "<u8"),
    "complex": np.zeros(2, "<c8"),
    "records": np.zeros(2, [("x", "<f4"), ("y", "<i4")]),
}
for name, array in arrays.items():
    np.save(FOLDER / f"{name}.npy", array)
for version in [1, 2, 3]:
    with open(FOLDER / f"cube-version-{version}.npy", "wb") as file:
        np.lib.format.write_array(file, CUBE.astype("<f4"), version=(version, 0))
