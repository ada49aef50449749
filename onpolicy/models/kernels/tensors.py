"""Hands tensors to the kernels."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

_HAS_MASKS = bool(torch.cpu.get_capabilities().get("avx512_f"))


def suits(tensor: Tensor) -> bool:
    """Whether the kernels that need AVX-512's masks are the faster way for this tensor."""
    readable = tensor.is_cpu and tensor.dtype == torch.float32
    return _HAS_MASKS and readable and not torch.compiler.is_compiling()


def array(tensor: Tensor) -> np.ndarray:
    """Contiguous. Gradients must be off, as they are inside a `Function`."""
    tensor = tensor.contiguous()
    return (tensor.view(torch.int16) if tensor.dtype == torch.bfloat16 else tensor).numpy()


class _NoContext:
    needs_input_grad = ()

    def save_for_backward(self, *tensors: Tensor) -> None:
        pass


class Function(torch.autograd.Function):
    @classmethod
    def run(cls, *arguments: Any) -> Tensor:
        """`apply`, without its cost when no gradient is wanted."""
        if torch.is_grad_enabled():
            return cls.apply(*arguments)
        return cls.forward(_NoContext(), *arguments)
