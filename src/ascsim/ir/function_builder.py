"""The builder of the function being emitted: its instructions, stack slots and declarations."""

import contextlib
import itertools
from collections.abc import Hashable, Iterator
from contextvars import ContextVar
from dataclasses import dataclass, field

from ascsim.ir.targets import Target

_current_builder: ContextVar[FunctionBuilder] = ContextVar("function")


@dataclass
class FunctionBuilder:
    target: Target
    options: Hashable
    body: list[str] = field(default_factory=list)
    stack: list[str] = field(default_factory=list)
    declarations: dict[str, str] = field(default_factory=dict)
    documented_constraints: list[str] = field(default_factory=list)  # for `ascsim explain`; not emitted
    _numbers: Iterator[int] = field(default_factory=itertools.count)

    def make_unique_name(self, prefix: str) -> str:
        return f"{prefix}{next(self._numbers)}"

    def emit(self, text: str) -> None:
        self.body.append(text)

    def assign(self, text: str) -> str:
        name = self.make_unique_name("%v")
        self.body.append(f"{name} = {text}")
        return name

    def allocate_stack_slot(self, type_text: str, alignment: int = 64) -> str:
        """Allocate a stack slot in the entry block, so that it is allocated once even inside a loop."""
        name = self.make_unique_name("%slot")
        self.stack.append(f"{name} = alloca {type_text}, align {alignment}")
        return name

    def end_block(self, terminator: str, next_label: str | None = None) -> None:
        self.body += [terminator, f"{next_label or self.make_unique_name('dead')}:"]

    @contextlib.contextmanager
    def activate(self) -> Iterator[None]:
        token = _current_builder.set(self)
        try:
            yield
        finally:
            _current_builder.reset(token)


def get_current_builder() -> FunctionBuilder:
    return _current_builder.get()


def get_target() -> Target:
    """Return the target of the function being emitted."""
    return get_current_builder().target
