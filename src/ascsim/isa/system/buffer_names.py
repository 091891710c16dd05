"""Routines whose calls frontend/passes/buffer_names.py inserts into a traced build."""

from ascsim import probes
from ascsim.isa.spec import presets
from ascsim.isa.spec.overloads import Overload, instruction
from ascsim.machine.registers import Pointer


@instruction(Overload("op::name_next_buffer(host<void> name)"), attributes=presets.SYSTEM_INTERNAL)
def name_next_buffer(name: Pointer) -> None:
    probes.name_next_buffer(name.address)


@instruction(Overload("op::name_argument(host<void> name, host<void> address)"), attributes=presets.SYSTEM_INTERNAL)
def name_argument(name: Pointer, address: Pointer) -> None:
    probes.name_argument(name.address, address.address)
