"""The complete state of a core, excluding the contents of UB."""

from ascsim.state.layout.ar_register import ArRegister
from ascsim.state.layout.compiled_vf import SummaryCache, VfLaunchState
from ascsim.state.layout.control_register import ControlState
from ascsim.state.layout.dma import DmaState
from ascsim.state.layout.fields import Struct
from ascsim.state.layout.global_memory import GlobalMemory
from ascsim.state.layout.launch import LaunchState
from ascsim.state.layout.pipe_order import PipeOrderState
from ascsim.state.layout.probes import ProbeState
from ascsim.state.layout.scalar_access import ScalarAccessState
from ascsim.state.layout.shadow_memory import FaultCounters, ShadowMemory
from ascsim.state.layout.simt import SimtState
from ascsim.state.layout.unaligned_register import PendingStores
from ascsim.state.layout.unified_buffer import BufferTable, UbArrays, UbState
from ascsim.state.layout.upcall_request import UpcallRequest
from ascsim.state.layout.vector_registers import VectorState


class CoreState[V = int](Struct[V]):
    request: UpcallRequest[V]  # the runtime library requires offset 0
    control: ControlState[V]
    ar_register: ArRegister[V]
    dma: DmaState[V]
    vector: VectorState[V]
    launch: LaunchState[V]
    ub: UbState[V]
    buffers: BufferTable[V]
    pending_stores: PendingStores[V]
    arrays: UbArrays[V]
    gm: GlobalMemory[V]
    raw: ScalarAccessState[V]
    simt: SimtState[V]
    fault_counters: FaultCounters[V]
    vf: VfLaunchState[V]
    pipes: PipeOrderState[V]
    shadow: ShadowMemory[V]  # `CoreInstance.acquire` zeroes all preceding fields
    probes: ProbeState[V]
    summaries: SummaryCache[V]


def get_field_offset(name: str) -> int:
    """Return the offset of a nested struct of `CoreState`. mypy rejects class access to fields that depend on `V`."""
    return int(getattr(CoreState, name).offset)
