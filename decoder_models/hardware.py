"""Which device to use, and the precision that suits it."""

import torch

PRECISIONS = {"float32": torch.float32, "bfloat16": torch.bfloat16}


def available_devices() -> list[str]:
    """The devices that this PyTorch can use here, the fastest first."""
    gpus = [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    cuda = ["cuda", *gpus] if torch.cuda.is_available() else []
    return [*cuda, *(["mps"] if torch.backends.mps.is_available() else []), "cpu"]


def choose_device(name: str = "auto") -> torch.device:
    """The named device, or for "auto" the first of CUDA, MPS and the CPU that is there."""
    names = available_devices()
    name = name.lower()
    if name != "auto" and name not in names:
        raise ValueError(f"There is no device {name!r} here. Choose from auto, {', '.join(names)}.")
    return torch.device(names[0] if name == "auto" else name)


def choose_precision(device: torch.device, name: str = "auto") -> torch.dtype:
    """The named precision, or for "auto" bfloat16 where the hardware multiplies in it."""
    name = name.lower()
    if name == "auto":
        return torch.bfloat16 if has_bfloat16(device) else torch.float32
    if name not in PRECISIONS:
        raise ValueError(f"There is no precision {name!r}. Choose from auto, float32, bfloat16.")
    return PRECISIONS[name]


def has_bfloat16(device: torch.device) -> bool:
    """Other hardware imitates bfloat16, up to thirty times slower than it runs float32."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device)[0] >= 8
    if device.type != "cpu" or torch.backends.cpu.get_cpu_capability() != "AVX512":
        return False
    return torch.cpu._is_avx512_bf16_supported()


def describe(device: torch.device, dtype: torch.dtype) -> str:
    """Such as "cpu (2 threads), bfloat16"."""
    threads = torch.get_num_threads()
    details = {"cpu": f"{threads} thread{'s' * (threads > 1)}", "mps": "Apple GPU"}
    detail = details.get(device.type) or torch.cuda.get_device_name(device)
    return f"{device} ({detail}), {str(dtype).removeprefix('torch.')}"
