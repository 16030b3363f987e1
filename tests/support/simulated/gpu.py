"""A CUDA device, imitated on the CPU. A tensor is "on a card" when its storage is marked with the card's number.

It imitates what makes code that is right on a CPU wrong on a GPU:

- tensors from different devices do not mix, and `.numpy()` refuses a card's;
- a copy to the host that does not block holds rubbish until the next synchronisation;
- each card's memory is limited, and what was freed stays reserved until `empty_cache`;
- an illegal access breaks every later call in the process.

It knows nothing of real kernels, of their rounding, or of speed.
"""

import weakref
from collections import Counter
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import torch
import transformers.modeling_utils  # noqa: F401 - it would look for real CUDA libraries if it were imported later
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

_true_device = torch._C.TensorBase.device.__get__
_PRODUCTS = ("mm", "addmm", "bmm")
_FROM_HOST_DATA = ("tensor", "as_tensor", "asarray")
_TAKE_HOST_INDICES = ("__getitem__", "__setitem__", "index_put", "index_put_")
_WAIT_FOR_THE_CARD = ("tolist", "item", "__bool__", "__int__", "__float__", "nonzero", "unique")
_IGNORE_DEVICES = ("__get__", "__set__", "copy_", "grad", "expand_as", "_has_compatible_shallow_copy_type", "_parse_to")


def card_of(tensor):
    """None for the host."""
    with torch._C.DisableTorchFunction():
        return getattr(tensor.untyped_storage(), "card", None)


def _tensors_in(*values):
    return [leaf for leaf in tree_leaves(values) if isinstance(leaf, Tensor)]


def imitated_tensor_cores(left, right):
    """A product of two halves is exact in float32, so only the order of the sums differs from a card's."""
    assert left.dtype == right.dtype != torch.float32
    return left.float() @ right.float()


class Simulation:
    """A context manager, for the thread that enters it.

    If the file `tripwire` exists, a matrix product removes it and breaks the context. With `always_breaks`, it stays.
    """

    def __init__(
        self, cards=1, capacity=80 * 10**9, has_kernels=True, tripwire=None, always_breaks=False, has_tensor_cores=False
    ):
        self.has_tensor_cores = has_tensor_cores
        self.cards = cards
        self.capacity = capacity
        self.limit = None  # what can really be had, if that is less than the card says
        self.has_kernels = has_kernels
        self.tripwire = tripwire and Path(tripwire)
        self.always_breaks = always_breaks
        self.current = 0
        self.allocated_on = Counter()  # bytes by card
        self.reserved_on = Counter()
        self.tensor_core_products = 0
        self.refusals = 0
        self.products = 0
        self.synchronisations = 0
        self.uploaded = Counter()  # bytes by dtype
        self.most_attention_rows = 0
        self.is_broken = False
        self.is_copying = False
        self._unfinished_copies = []
        self._exits = ExitStack()

    def __enter__(self):
        for name, replacement in self._cuda_functions().items():
            self._exits.enter_context(mock.patch.object(torch.cuda, name, replacement))
        for name, getter in (
            ("device", lambda t: _true_device(t) if card_of(t) is None else torch.device("cuda", card_of(t))),
            ("is_cuda", lambda t: card_of(t) is not None),
            ("is_cpu", lambda t: t.device.type == "cpu"),
        ):
            self._exits.enter_context(mock.patch.object(Tensor, name, property(getter)))
        self._exits.enter_context(_Calls(self))
        self._exits.enter_context(_Kernels(self))
        return self

    def __exit__(self, *_):
        self._exits.close()

    @property
    def allocated(self):
        return self.allocated_on.total()

    @property
    def reserved(self):
        return self.reserved_on.total()

    def card_named(self, device):
        if device is None or isinstance(device, int):
            return device
        device = torch.device(device)
        if device.type != "cuda":
            return None
        return self.current if device.index is None else device.index

    def place(self, tensor, card):
        if card_of(tensor) is None:
            with torch._C.DisableTorchFunction():
                storage = tensor.untyped_storage()
            if self.allocated_on[card] + storage.nbytes() > (self.limit or self.capacity):
                self.refusals += 1
                raise torch.OutOfMemoryError("CUDA out of memory.")
            storage.card = card
            self.allocated_on[card] += storage.nbytes()
            self.reserved_on |= self.allocated_on
            weakref.finalize(storage, self._free, card, storage.nbytes())
        return tensor

    def move(self, tensor, card, dtype=None, blocking=True, copy=False):
        if card_of(tensor) == card:
            return tensor.to(dtype or tensor.dtype, copy=copy)
        if tensor.requires_grad and torch.is_grad_enabled():
            return _Moved.apply(tensor, self, card).to(dtype or tensor.dtype)
        self.raise_if_broken()
        with self._copying():
            moved = tensor.to(dtype or tensor.dtype, copy=True)
            if card is None and not blocking:
                self._unfinished_copies.append((moved, moved.clone()))
                moved.fill_(torch.nan if moved.is_floating_point() else 0)
        if blocking and None in (card, card_of(tensor)):  # A copy between cards does not make the host wait.
            self.synchronise()
        if card is None:
            return moved
        self.uploaded[moved.dtype] += moved.nbytes
        return self.place(moved, card)

    def launch(self, kernel):
        if not self.has_kernels:
            raise RuntimeError("CUDA error: no kernel image is available for execution on the device\nAdvice follows.")
        if kernel in _PRODUCTS:
            self.products += 1
            # The first product is the worker's test of the card.
            if self.tripwire and self.products > 1 and self.tripwire.exists():
                self.is_broken = True
                if not self.always_breaks:
                    self.tripwire.unlink()
        self.raise_if_broken()

    def raise_if_broken(self):
        if self.is_broken:
            raise RuntimeError("CUDA error: an illegal memory access was encountered\nAdvice follows.")

    def synchronise(self, _device=None):
        self.synchronisations += 1
        self.raise_if_broken()
        while self._unfinished_copies:
            target, values = self._unfinished_copies.pop()
            target.copy_(values)

    @contextmanager
    def _copying(self):
        self.is_copying = True
        try:
            yield
        finally:
            self.is_copying = False

    def _free(self, card, size):
        self.allocated_on[card] -= size

    def _cuda_functions(self):
        def properties(device=None):
            return SimpleNamespace(
                name="Simulated GPU", uuid=f"card-{self.card_named(device)}", total_memory=self.capacity
            )

        def free_and_total(device="cuda"):
            self.raise_if_broken()
            return self.capacity - self.reserved_on[self.card_named(device)], self.capacity

        return {
            "is_available": lambda: True,
            "device_count": lambda: self.cards,
            "current_device": lambda: self.current,
            "set_device": lambda device: setattr(self, "current", self.card_named(device)),
            "get_device_properties": properties,
            "get_device_name": lambda device=None: properties(device).name,
            "mem_get_info": free_and_total,
            "memory_allocated": lambda device="cuda": self.allocated_on[self.card_named(device)],
            "memory_reserved": lambda device="cuda": self.reserved_on[self.card_named(device)],
            "empty_cache": lambda: setattr(self, "reserved_on", +self.allocated_on),
            "synchronize": self.synchronise,
            "current_stream": lambda _device=None: SimpleNamespace(synchronize=self.synchronise),
            "is_current_stream_capturing": lambda: False,
        }


class _Moved(torch.autograd.Function):
    """A copy whose gradient goes back to where the tensor came from."""

    @staticmethod
    def forward(ctx, tensor, simulation, card):
        ctx.move_back = partial(simulation.move, card=card_of(tensor))
        return simulation.move(tensor, card)

    @staticmethod
    def backward(ctx, gradient):
        return ctx.move_back(gradient), None, None


class _Kernels(TorchDispatchMode):
    """Below autograd, so it also sees the backward pass. Results go where their inputs are."""

    def __init__(self, simulation):
        super().__init__()
        self._simulation = simulation

    def __torch_dispatch__(self, operation, _types, args=(), kwargs=None):
        cards = {card_of(tensor) for tensor in _tensors_in(args, kwargs)} - {None}
        if not cards or self._simulation.is_copying:
            return operation(*args, **kwargs or {})
        if not operation.is_view:
            self._simulation.launch(operation.overloadpacket.__name__)
        if operation is torch.ops.aten.mm.dtype and self._simulation.has_tensor_cores:
            self._simulation.tensor_core_products += 1
            result = imitated_tensor_cores(*args[:2])
        else:
            result = operation(*args, **kwargs or {})
        for tensor in _tensors_in(result):
            self._simulation.place(tensor, min(cards))
        return result


class _Calls(TorchFunctionMode):
    """At the calls that Python makes, where devices are asked for and where a mix of them is the caller's fault."""

    def __init__(self, simulation):
        super().__init__()
        self._simulation = simulation

    def __torch_function__(self, function, _types, args=(), kwargs=None):
        name, kwargs = getattr(function, "__name__", ""), dict(kwargs or {})
        if name in _IGNORE_DEVICES:
            return function(*args, **kwargs)
        if function in (Tensor.to, Tensor.cpu, Tensor.cuda, Tensor.type_as) and not args[0].is_meta:
            return self._transfer(function, *args, **kwargs)
        if (card := self._simulation.card_named(kwargs.get("device"))) is not None:
            return self._create(function, name, card, args, kwargs)
        cards = {card_of(tensor) for tensor in _tensors_in(args, kwargs)} - {None}
        if not cards:
            return function(*args, **kwargs)
        self._check(name, args, kwargs)
        result = function(*args, **kwargs)
        for tensor in _tensors_in(result):
            self._simulation.place(tensor, min(cards))
        return result

    def _transfer(self, function, tensor, *args, copy=False, **kwargs):
        simulation = self._simulation
        if function is Tensor.cpu:
            return simulation.move(tensor, None)
        if function is Tensor.cuda:
            return simulation.move(tensor, simulation.card_named(args[0] if args else "cuda"))
        if args and isinstance(args[0], Tensor):
            return simulation.move(tensor, card_of(args[0]), args[0].dtype, copy=copy)
        device, dtype, non_blocking, _ = torch._C._nn._parse_to(*args, **kwargs)
        if device is not None and device.type == "meta":
            return function(tensor, *args, **kwargs)
        card = card_of(tensor) if device is None else simulation.card_named(device)
        return simulation.move(tensor, card, dtype, not non_blocking, copy)

    def _create(self, function, name, card, args, kwargs):
        made = function(*args, **kwargs | {"device": "cpu"})
        if name in _FROM_HOST_DATA:
            return self._simulation.move(made, card)
        self._simulation.launch(name)
        return self._simulation.place(made, card)

    def _check(self, name, args, kwargs):
        if name in ("numpy", "__array__"):
            raise TypeError("can't convert a cuda tensor to numpy. Use Tensor.cpu() to copy it to host memory first.")
        if name in _WAIT_FOR_THE_CARD:
            self._simulation.synchronise()
        if name == "scaled_dot_product_attention":
            self._simulation.most_attention_rows = max(self._simulation.most_attention_rows, len(args[0]))
        if name == "__getitem__" and {card_of(each) for each in _tensors_in(args[1:])} - {None, card_of(args[0])}:
            raise RuntimeError("indices should be either on cpu or on the same device as the indexed tensor")
        indexes_a_card = name in _TAKE_HOST_INDICES and card_of(args[0]) is not None
        operands = _tensors_in(args[0], args[2:]) if indexes_a_card else _tensors_in(args, kwargs)
        # A single number on the host may join any device.
        devices = {card_of(tensor) for tensor in operands if tensor.ndim or card_of(tensor) is not None}
        if len(devices) > 1:
            raise RuntimeError(f"Expected all tensors to be on the same device, but {name} got {devices}")
