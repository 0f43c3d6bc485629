"""Finding what a subclass or a user changed in a model, which an inherited shortcut cannot know.

A *shortcut* computes what the forward pass would, or bounds it, without running it. It holds for
the class that defines it, its *owner*, and for that class's layers as they were built.
"""

from collections.abc import Iterator
from functools import lru_cache
from inspect import getattr_static, isfunction
from typing import Any, NamedTuple

import torch
from torch import nn

SHORTCUTS = frozenset({"scorer", "forward_choices", "margin_bounds", "logits_and_bounds"})
# These take no part in turning a text into logits.
_UNRELATED = frozenset(
    {
        *("__new__", "__init__", "__init_subclass__", "__repr__", "__str__", "extra_repr"),
        *("adapt", "settings", "save", "findings", "pretrained_fingerprint"),
        *("word_limits", "has_encoder", "tokens_per_call", "tokens_per_search"),
    }
)
# Arguments of torch's layers that change what they compute.
_LAYER_SETTINGS = ("max_norm", "num_layers", "bidirectional", "batch_first", "proj_size", "dropout")
_LIBRARIES = ("synshield.", "torch.", "transformers.")


class Layer(NamedTuple):
    kind: type
    settings: tuple[object, ...]
    patches: int  # forward hooks, and methods set on the instance


def layers_of(model: nn.Module) -> dict[str, Layer]:
    """Describe a model's layers, whatever their weights and sizes."""
    layers = {}
    for name, module in model.named_modules(remove_duplicate=False):
        if name:
            held = vars(module)
            weights = [key for key, weight in module._parameters.items() if weight is not None]
            settings = *weights, *map(held.get, _LAYER_SETTINGS)
            layers[name] = Layer(type(module), settings, _hooks(module) + len(_patched(module)))
    return layers


def owners(model_class: type, shortcut: str) -> list[type]:
    """Return the classes that define a shortcut, the most derived first."""
    return [parent for parent in model_class.__mro__ if shortcut in vars(parent)]


def runs_the_model(owner: type) -> bool:
    """Say whether an owner leaves the layers to its subclasses, and so has to call them."""
    return any(_is_abstract(vars(owner).get(name)) for name in ("forward", "classify"))


def overridden(model_class: type, owner: type) -> list[str]:
    """Name the methods of `owner` that `model_class` replaces by code from outside synshield."""
    return _unknown_to(owner, list(_outside_methods(model_class)))


class Changes:
    """How one model differs, at this moment, from what its classes were written for."""

    def __init__(self, model: Any) -> None:
        self._class = type(model)
        self._methods = [*_outside_methods(type(model)), *((None, n) for n in _patched(model))]
        hooks = nn.modules.module._global_forward_hooks, nn.modules.module._global_forward_pre_hooks
        self._hooked = bool(_hooks(model) or any(hooks))
        self._layers = layers_of(model)
        self._built: dict[type, dict[str, Layer]] = model.layers_as_built
        dtypes = {weight.dtype for weight in model.parameters() if weight.is_floating_point()}
        self._has_weights = bool(dtypes)
        self.half_dtype = next((d for d in (torch.bfloat16, torch.float16) if d in dtypes), None)

    def since(self, owner: type) -> list[str]:
        """Name whatever keeps a shortcut of `owner` from holding for this model."""
        found = [f"its own {name}()" for name in _unknown_to(owner, self._methods)]
        if self._hooked:
            found.append("a forward hook")
        if runs_the_model(owner):
            return found
        if self.half_dtype:
            found.append(f"weights in {self.half_dtype}")
        known = (c for c in self._class.__mro__ if is_ours(c) or issubclass(owner, c))
        built = next(self._built[c] for c in known if c in self._built)
        for name, layer in built.items():
            if self._layers.get(name) != layer or (layer.patches and is_ours(owner)):
                return [*found, f"a changed or hooked layer, {name}"]
        return found

    @property
    def runs_outside_code(self) -> bool:
        """Whether any of the forward pass, or of a shortcut, is code that we know nothing of."""
        ours = next(filter(is_ours, self._class.__mro__))
        return (
            not self._has_weights  # it wraps a function
            or self._hooked
            or any(hasattr(ours, name) for _, name in self._methods)
            or any(
                layer.patches or not layer.kind.__module__.startswith(_LIBRARIES)
                for layer in self._layers.values()
            )
        )


def _unknown_to(owner: type, methods: list[tuple[Any, str]]) -> list[str]:
    free = SHORTCUTS | {"train", "eval"} if runs_the_model(owner) else SHORTCUTS
    names = {
        name
        for place, name in methods
        if name not in free and hasattr(owner, name) and not _is_abstract(getattr(owner, name))
        if not (place and issubclass(owner, place) and not is_ours(place))  # the owner's own code
    }
    return sorted(names)


def _outside_methods(model_class: type) -> Iterator[tuple[type, str]]:
    for parent in model_class.__mro__:
        if parent not in (nn.Module, object):
            for name, value in vars(parent).items():
                code = value.fget if type(value) is property else value
                is_code = callable(code) or type(code) is classmethod
                if is_code and name not in _UNRELATED and not is_ours(code):
                    yield parent, name


def _patched(module: nn.Module) -> list[str]:
    return list(vars(module).keys() & _method_names(type(module)))  # type: ignore[arg-type]


@lru_cache
def _method_names(kind: type) -> set[str]:
    return {name for name in dir(kind) if isfunction(getattr_static(kind, name))} - _UNRELATED


def _hooks(module: nn.Module) -> int:
    return len(module._forward_hooks) + len(module._forward_pre_hooks)


def _is_abstract(method: object) -> bool:
    return getattr(method, "__isabstractmethod__", False)


def is_ours(code: object) -> bool:
    return str(getattr(code, "__module__", "")).startswith("synshield.")
