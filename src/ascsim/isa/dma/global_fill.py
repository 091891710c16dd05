"""Fill and InitOutput: filling global memory with a constant."""

from ascsim import ir
from ascsim.formats.element_types import Element
from ascsim.ir import Value
from ascsim.isa.dma import checked_copy, loop_nest
from ascsim.isa.dma.loop_nest import Loop, LoopNest, to_u64
from ascsim.isa.spec import presets
from ascsim.isa.spec.overloads import Overload, instruction
from ascsim.machine.registers import Pointer
from ascsim.sanitizer.pipe_races import vector_clocks
from ascsim.target.pipes import Pipe


@instruction(
    Overload(
        "AscendC::Fill<T>(gmtensor<T> dst, uint64_t size, scalar<T> value)",
        aliases=["AscendC::InitGlobalMemory"],
        ends_with_barrier=True,
    ),
    Overload("AscendC::InitOutput<T>(gmtensor<T> dst, uint32_t size, scalar<T> value = 0)", ends_with_barrier=False),
    fidelity="On the chip the value passes through unused UB. "
    "ascsim does not modify UB, and orders the write as one copy out.",
    attributes=presets.COPY_OUT,
)
def fill_global(dst: Pointer, size: Value, value: Value, ends_with_barrier: bool, T: Element) -> None:
    """Set `size` elements of global memory to `value`. MTE3 first waits for V; Fill ends with an MTE3 barrier."""
    vector_clocks.add_happens_before(Pipe.V, Pipe.MTE3)
    chunk_size, total = 4096, to_u64(size) * T.size
    pattern = ir.allocate_stack_bytes(chunk_size)
    loop_nest.fill_with_value(LoopNest(pattern, pattern, chunk_size), value)
    checked_copy.store_to_global(
        LoopNest(dst.address, pattern, chunk_size, (Loop(total // chunk_size, chunk_size, 0),))
    )
    checked_copy.store_to_global(LoopNest(dst.address + total // chunk_size * chunk_size, pattern, total % chunk_size))
    if ends_with_barrier:
        vector_clocks.add_pipe_barrier(Pipe.MTE3)
