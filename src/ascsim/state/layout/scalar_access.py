"""The state that classifies a kernel's accesses through raw pointers."""

from typing import Annotated

from ascsim.state.layout.fields import U64, Array, Struct


class ScalarAccessState[V = int](Struct[V]):
    stack_begin: U64
    stack_size: U64
    null_site: U64  # site of an imminent null dereference; the compiler may move the access to another line
    poll_depth: U64  # nonzero during a read on which the exit of a polling loop depends
    synced: Annotated[Array[U64], 4]  # the latest addresses that a tensor returned by reference; auto sync covers them
