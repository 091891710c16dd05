"""The chip that host code computes a tiling for."""

from dataclasses import dataclass

from ascsim.target.dav3510 import CUBE_CORE_COUNT, VECTOR_CORE_COUNT
from ascsim.target.memory_spaces import LOCAL_MEMORIES, MemorySpace

SYSTEM_WORKSPACE_SIZE = 16 << 20
# The label and key of each CoreMemType's size.
MEMORY_RESOURCES = (
    *(("AICoreSpec", f"{name}_size") for name in ("l0_a", "l0_b", "l0_c", "l1")),
    ("SoCInfo", "l2_size"),
    ("AICoreSpec", "ub_size"),
    ("SoCInfo", "memory_size"),
    ("AICoreSpec", "fb0_size"),
    ("AICoreSpec", "bt_size"),
)


@dataclass(frozen=True)
class Platform:
    """An Ascend 950. Sizes are in bytes. The core counts and `ub_size` must be those of the launch."""

    vector_core_count: int = VECTOR_CORE_COUNT
    cube_core_count: int = CUBE_CORE_COUNT
    ub_size: int = LOCAL_MEMORIES[MemorySpace.UB].usable_size
    l2_size: int = 128 << 20

    def get_resources(self) -> dict[str, dict[str, str | int]]:
        """Return the table that `fe::PlatFormInfos::GetPlatformRes` reads, by label and key."""
        return {
            "version": {"SoC_version": "Ascend950", "Short_SoC_version": "Ascend950", "NpuArch": 3510},
            "SoCInfo": {
                "core_type_list": "CubeCore,VectorCore",
                "ai_core_cnt": self.cube_core_count,
                "cube_core_cnt": self.cube_core_count,
                "vector_core_cnt": self.vector_core_count,
                "l2_size": self.l2_size,
            },
            "AICoreSpec": {
                "ub_size": self.ub_size,
                "ubblock_size": 32,
                "vector_reg_width": 256,
                "l0_a_size": 64 << 10,
                "l0_b_size": 64 << 10,
                "l0_c_size": 256 << 10,
                "l1_size": 512 << 10,
            },
            "ascsim": {"system_workspace_size": SYSTEM_WORKSPACE_SIZE, "group_barrier_workspace_size": 1 << 20},
        }
