"""The arguments and result of an upcall from native code to Python."""

from typing import Annotated

from ascsim.state.layout.fields import U64, Array, Struct

MAX_ARGUMENTS = 10
IMPLICIT_ARGUMENT_COUNT = 3  # core state, call site and instruction name: the first arguments of out-of-line functions


class UpcallRequest[V = int](Struct[V]):
    handler: U64  # int (*)(CoreState*); a non-zero result aborts the routine with longjmp
    handler_name: U64  # C string: "module:function argument_kinds"
    instruction: U64  # C string: the instruction name that the user called
    site: U64
    count: U64
    arguments: Annotated[Array[U64], MAX_ARGUMENTS]
    result: U64
    python_site: U64  # replaces the return address in calls from Python
    escape: Annotated[Array[U64], 64]  # a jmp_buf, set by calls from Python
