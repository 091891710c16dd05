"""The memory of a core's SIMT threads. It is mapped at the first SIMT call, and only used pages are committed."""

import ctypes
import mmap
import weakref

from ascsim.state.core_instance import CoreInstance
from ascsim.state.layout.simt import MAX_CELL_BYTES, THREAD_STACK_BYTES, BuiltIn, ThreadGroup
from ascsim.target.dav3510 import MAX_THREAD_COUNT

STACKS_BYTES = MAX_THREAD_COUNT * THREAD_STACK_BYTES
_CELL_MARGIN_BYTES = 1 << 16  # the limit is tested before an allocation

_groups: weakref.WeakKeyDictionary[CoreInstance, ThreadGroup] = weakref.WeakKeyDictionary()


def attach_thread_group(core: CoreInstance) -> None:
    """Set `core.state.simt.group`. The core reuses its memory, unless a launch was aborted while threads ran."""
    group = _groups.get(core)
    if group is None or group.is_running:
        offset = STACKS_BYTES + MAX_CELL_BYTES + _CELL_MARGIN_BYTES
        memory = mmap.mmap(-1, offset + ctypes.sizeof(ThreadGroup), flags=mmap.MAP_PRIVATE | mmap.MAP_NORESERVE)
        memory.madvise(mmap.MADV_NOHUGEPAGE)
        group = _groups[core] = ThreadGroup.from_buffer(memory, offset)
        group.stacks = ctypes.addressof(group) - offset
        group.cells = group.stacks + STACKS_BYTES
    core.state.simt.group = ctypes.addressof(group)


def get_thread_group(core: CoreInstance) -> ThreadGroup:
    return _groups[core]


def find_thread_stack_end(core: CoreInstance, stack_pointer: int) -> int | None:
    """Return the upper end of the thread stack that contains `stack_pointer`, or None if there is none."""
    if core.state.simt.group and 0 <= (offset := stack_pointer - _groups[core].stacks) < STACKS_BYTES:
        return stack_pointer + -offset % THREAD_STACK_BYTES
    return None


def describe_thread(core: CoreInstance, thread: int) -> str:
    """Name the thread with the linear index `thread` by its `threadIdx`."""
    width, height, depth = core.state.simt.built_ins[BuiltIn.BLOCK_SIZE : BuiltIn.BLOCK_SIZE + 3]
    if height == depth == 1:
        return f"thread {thread}"
    return f"thread ({thread % width}, {thread // width % height}, {thread // (width * height)})"
