"""An operator's argument at one position of its OpDef: a tensor, a tensor list, or None if it is absent."""

from collections.abc import Callable, Iterable
from typing import Any

type Nested[T] = T | list[T] | None


def map_tensors[T, R](function: Callable[[T], R], arguments: Iterable[Nested[T]]) -> list[Nested[R]]:
    return [
        None
        if argument is None
        else list(map(function, argument))
        if isinstance(argument, list)
        else function(argument)
        for argument in arguments
    ]


def flatten_tensors[T](arguments: Iterable[Nested[T]]) -> list[T]:
    groups: Iterable[Any] = (each if isinstance(each, list) else [each] for each in arguments if each is not None)
    return [tensor for group in groups for tensor in group]
