"""What every public function does to its arguments, before its own work begins."""

import functools
import inspect
import math
import types
import typing
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeVar, cast

import numpy as np
import pandas as pd

from genestats.core.checks import listing
from genestats.core.dtypes import plain_dtypes
from genestats.core.errors import GenestatsError, InputError, SizeLimitError

F = TypeVar("F", bound=Callable[..., Any])

_MAKERS: dict[Any, list[str]] = defaultdict(list)  # by class: the public functions that return it
_CONVERTERS: dict[type, Callable[[Any], Any]] = {}


def converts_to(kind: type) -> Callable[[F], F]:
    """Have the decorated function applied to each argument that is annotated as a `kind`."""

    def register(convert: F) -> F:
        _CONVERTERS[kind] = convert
        return convert

    return register


def public(function: F) -> F:
    """Mark a function of the public API, and give it the library's one way of taking arguments.

    Tables of other libraries become pandas objects with NumPy's dtypes. A switch given as text and
    an option given as NaN are refused. If the function then fails on an argument that is empty, or
    is not of its annotated class, the error names that argument.
    """
    signature = inspect.signature(function)
    names = [name for name, p in signature.parameters.items() if p.kind < p.VAR_POSITIONAL]
    kinds = {name: _classes(p.annotation) for name, p in signature.parameters.items()}
    _MAKERS[signature.return_annotation].append(function.__name__)

    @functools.wraps(function)
    def call(*arguments: Any, **options: Any) -> Any:
        leading = (converted(v, kinds[name]) for name, v in zip(names, arguments, strict=False))
        arguments = (*leading, *map(plain_dtypes, arguments[len(names) :]))
        options = {name: converted(v, kinds.get(name, ())) for name, v in options.items()}
        given = dict(zip(names, arguments, strict=False)) | options
        for name, value in given.items():
            _check_option(name, value, kinds.get(name, ()))
        try:
            return function(*arguments, **options)
        except GenestatsError:
            raise
        except MemoryError as error:
            raise SizeLimitError(
                f"{function.__name__} needs more memory than there is ({error}): ask for less."
            ) from None
        except (AttributeError, LookupError, TypeError, ValueError) as error:
            for name, value in given.items():
                if problem := _problem(value, kinds.get(name, ())):
                    raise InputError(f"{name} {problem}.") from error
            raise

    return cast(F, call)


def converted(value: Any, classes: tuple[type, ...]) -> Any:
    """Return an argument as a function sees it whose annotation allows these classes."""
    for kind in classes:
        if kind in _CONVERTERS:
            return plain_dtypes(_CONVERTERS[kind](value))
    return plain_dtypes(value)


def _classes(annotation: Any) -> tuple[type, ...]:
    """Return the classes that an annotation allows; none if it allows anything."""
    union = typing.get_origin(annotation) in (typing.Union, types.UnionType)
    parts = typing.get_args(annotation) if union else [annotation]
    classes = tuple(typing.get_origin(part) or part for part in parts)
    known = all(isinstance(c, type) and c not in (Any, inspect.Parameter.empty) for c in classes)
    return classes if known else ()


def _check_option(name: str, value: Any, classes: tuple[type, ...]) -> None:
    if isinstance(value, str) and bool in classes and str not in classes:
        raise InputError(f"{name} must be True or False, not the text '{value}'.")
    if isinstance(value, float) and math.isnan(value) and (float in classes or int in classes):
        raise InputError(f"{name} is NaN: give a number, or leave it out.")


def _problem(value: Any, classes: tuple[type, ...]) -> str | None:
    """Say what is plainly wrong with an argument, if anything is."""
    if isinstance(value, pd.Series | pd.DataFrame | np.ndarray) and not value.size:
        return "is empty"
    if isinstance(value, np.ndarray) and value.ndim > (1 if Iterable in classes else 2):
        return f"has too many dimensions, with shape {value.shape}"
    if isinstance(value, list | Mapping) and not value:
        return "is empty"
    allowed = classes + (int, np.number) * (float in classes) + (np.integer,) * (int in classes)
    if not classes or isinstance(value, allowed + (np.bool_,) * (bool in classes)):
        return None
    wanted = " or ".join(kind.__name__ for kind in classes if kind is not types.NoneType)
    makers = [name for kind in classes if hasattr(kind, "to_dict") for name in _MAKERS[kind]]
    ours = makers and not {pd.Series, pd.DataFrame} & set(classes)
    remedy = f"; {listing(makers[:4])} can make one" if ours else ""
    return f"must be of type {wanted}, not {type(value).__name__}{remedy}"
