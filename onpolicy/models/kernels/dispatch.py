"""The one place that decides whether a kernel stands in for one of our torch operations."""

import ast
import contextlib
import contextvars
import functools
import hashlib
import inspect
import pkgutil
import textwrap
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, cast

import numpy as np
import torch
from torch import Tensor, nn

from onpolicy.scoped import scoped

# The vector instructions of this processor. Most kernels need masked loads, which these two have.
HAS_AVX512 = torch.backends.cpu.get_cpu_capability() == "AVX512"
HAS_AVX = HAS_AVX512 or torch.backends.cpu.get_cpu_capability() == "AVX2"

_HOOKS = ("_forward_hooks", "_forward_pre_hooks", "_backward_hooks", "_backward_pre_hooks")
_PLAIN_TENSORS = frozenset([Tensor, nn.Parameter])
_ENABLED = contextvars.ContextVar("kernels", default=True)


class Kernel:
    """Computes one operation, and its first derivatives, on contiguous tensors."""

    written_for: ClassVar[str]  # the `fingerprint` of the torch function that it agrees with
    replaces: ClassVar[tuple[Callable[..., Any], ...]] = ()  # others that this function calls
    device: ClassVar[str] = "cpu"

    def suits(self, *arguments: Any) -> bool:
        """Says whether it can take these types and shapes, and is faster on them than torch."""
        raise NotImplementedError

    def forward(self, *arguments: Any) -> tuple[Tensor, ...]:
        """Returns the operation's outputs."""
        raise NotImplementedError

    def forward_keeping(self, *arguments: Any) -> tuple[tuple[Tensor, ...], tuple[Tensor, ...]]:
        """Returns the outputs, and what `backward` needs beside the arguments."""
        outputs = self.forward(*arguments)
        return outputs, outputs

    def backward(self, arguments: Any, kept: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        """Returns the gradients of the leading arguments, given that of the first output."""
        raise NotImplementedError

    def run(self, operation: Callable[..., Any], *arguments: Any) -> Any:
        if torch.is_grad_enabled() and any(map(_needs_gradient, arguments)):
            outputs = _KernelNode.apply(self, operation, *arguments)
        else:
            outputs = self.forward(*arguments)
        return outputs if len(outputs) > 1 else outputs[0]


def kernels_enabled(enabled: bool) -> contextlib.AbstractContextManager[None]:
    """Inside `kernels_enabled(False)`, torch does all the work."""
    return scoped(_ENABLED, enabled)


def has_kernel[FunctionT: Callable[..., Any]](*names: str) -> Callable[[FunctionT], FunctionT]:
    """Lets the named kernels of this package stand in for a function, where they are able to."""

    def decorate(operation: FunctionT) -> FunctionT:
        @functools.cache
        def kernels() -> list[Kernel]:
            found = (pkgutil.resolve_name(f"{__package__}.{name}") for name in names)
            return [
                kind()
                for kind in found
                if kind.written_for == fingerprint(operation, *kind.replaces)
            ]

        @functools.wraps(operation)
        def dispatch(*arguments: Any) -> Any:
            if not torch.compiler.is_compiling() and _ENABLED.get():
                for kernel in kernels():
                    if _are_ordinary(arguments, kernel.device) and kernel.suits(*arguments):
                        return kernel.run(operation, *_contiguous(arguments))
            return operation(*arguments)

        return cast(FunctionT, dispatch)

    return decorate


def fingerprint(*functions: Callable[..., Any]) -> str:
    """A digest of the functions' statements. Their comments and docstrings do not count."""
    statements: list[ast.stmt] = []
    for function in functions:
        source = textwrap.dedent(inspect.getsource(function))
        definition = cast(ast.FunctionDef, ast.parse(source).body[0])
        statements += definition.body[ast.get_docstring(definition) is not None :]
    return hashlib.sha256("\n".join(map(ast.unparse, statements)).encode()).hexdigest()[:8]


def has_hooks(module: nn.Module) -> bool:
    """Whether calling the module would run any hook, of its own or of all modules."""
    everyones = vars(nn.modules.module)
    return any(vars(module)[kind] or everyones[f"_global{kind}"] for kind in _HOOKS)


def array(tensor: Tensor) -> np.ndarray:
    """A view of a tensor for numba, which gets bfloat16 numbers as their bits."""
    bits = tensor.view(torch.int16) if tensor.dtype is torch.bfloat16 else tensor
    return bits.numpy(force=True)  # On the CPU, `force` only detaches.


def are_float32(*tensors: Tensor | None) -> bool:
    return {each.dtype for each in tensors if each is not None} <= {torch.float32}


def _are_ordinary(arguments: tuple[Any, ...], device: str) -> bool:
    """Kernels read memory directly, so they know nothing of subclasses, autocast or `vmap`."""
    for each in arguments:
        if type(each) in _PLAIN_TENSORS:
            if not ((each.is_cpu if device == "cpu" else each.is_cuda) and each.numel()):
                return False
        elif isinstance(each, Tensor):
            return False
    return not (torch.is_autocast_enabled(device) or torch._C._are_functorch_transforms_active())


def _contiguous(arguments: tuple[Any, ...]) -> Sequence[Any]:
    """A tensor that is given twice, as keys and as values, stays one tensor."""
    copies = {
        id(each): each.contiguous()
        for each in arguments
        if type(each) in _PLAIN_TENSORS and not each.is_contiguous()
    }
    return [copies.get(id(each), each) for each in arguments] if copies else arguments


def _needs_gradient(argument: Any) -> bool:
    return isinstance(argument, Tensor) and argument.requires_grad


class _KernelNode(torch.autograd.Function):
    """Puts a kernel into autograd's graph, and leaves to torch what its backward pass cannot do."""

    @staticmethod
    def forward(context: Any, kernel: Kernel, operation: Any, *arguments: Any) -> Any:
        outputs, kept = kernel.forward_keeping(*arguments)
        context.set_materialize_grads(False)
        context.kernel, context.operation = kernel, operation
        context.others = [None if isinstance(each, Tensor) else each for each in arguments]
        context.save_for_backward(*(a if isinstance(a, Tensor) else None for a in arguments), *kept)
        return outputs

    @staticmethod
    def backward(context: Any, *gradients: Tensor | None) -> tuple[Tensor | None, ...]:
        saved, others = context.saved_tensors, context.others
        arguments = [b if a is None else a for a, b in zip(saved, others, strict=False)]
        first, *rest = gradients
        # Gradients are enabled here only when a second derivative is wanted.
        if torch.is_grad_enabled() or first is None or any(each is not None for each in rest):
            results = _differentiate(context.operation, arguments, gradients)
        else:
            results = context.kernel.backward(arguments, saved[len(others) :], first.contiguous())
        return None, None, *results, *[None] * (len(arguments) - len(results))


def _differentiate(operation: Any, arguments: list[Any], gradients: Any) -> list[Tensor | None]:
    """Runs the torch function again, and takes its derivatives."""
    again = torch.is_grad_enabled()
    with torch.enable_grad():
        # The views keep two uses of one tensor apart.
        inputs = [each.view_as(each) if _needs_gradient(each) else each for each in arguments]
        outputs = operation(*inputs)
    pairs = zip(outputs if isinstance(outputs, tuple) else [outputs], gradients, strict=True)
    used = [pair for pair in pairs if pair[1] is not None and pair[0].requires_grad]
    if not used:
        return []
    ends, directions = zip(*used, strict=True)
    wanted = list(filter(_needs_gradient, inputs))
    found = iter(torch.autograd.grad(ends, wanted, directions, again, again, allow_unused=True))
    return [next(found) if _needs_gradient(each) else None for each in inputs]
