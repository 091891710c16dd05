"""The kinds of core, and the tables of the race detector that derive from each."""

from dataclasses import dataclass, replace

from ascsim.target.access_classes import AccessClass
from ascsim.target.memory_spaces import MemorySpace
from ascsim.target.pipes import Pipe


@dataclass(frozen=True)
class CoreKind:
    name: str
    local_spaces: tuple[MemorySpace, ...]
    own_classes: tuple[AccessClass, ...]  # issued by the pipes of this core
    remote_classes: tuple[AccessClass, ...] = ()  # issued by another core, to `local_spaces`

    @property
    def access_classes(self) -> tuple[AccessClass, ...]:
        return self.own_classes + self.remote_classes

    @property
    def clock_width(self) -> int:
        """The number of components in a vector clock: a power of two, so that a clock is one SIMD vector."""
        return 1 << max(self.access_classes).bit_length()

    def pair_with(self, peer: CoreKind) -> CoreKind:
        """Return this kind as it runs in a mixed launch, in which `peer` also accesses its local memory."""
        remote_classes = tuple(
            access_class
            for access_class in peer.own_classes
            if access_class not in self.own_classes and any(map(access_class.accesses, self.local_spaces))
        )
        return replace(self, remote_classes=remote_classes)

    def get_pipe_classes(self, pipe: Pipe) -> list[AccessClass]:
        """Return the classes that a flag or barrier on `pipe` of this core synchronizes."""
        return [access_class for access_class in self.own_classes if pipe in (access_class.pipe, Pipe.ALL)]

    def get_accessing_classes(self, space: MemorySpace) -> list[AccessClass]:
        return [access_class for access_class in self.access_classes if access_class.accesses(space)]

    def get_writing_classes(self, space: MemorySpace) -> list[AccessClass]:
        return [access_class for access_class in self.access_classes if access_class.writes_to(space)]

    def get_conflicting_classes(
        self, access_class: AccessClass, space: MemorySpace, *, in_vf: bool = False
    ) -> list[AccessClass]:
        """Return the classes whose accesses to `space` can race with an access of `access_class` to it."""
        is_write = access_class.writes_to(space)
        candidates = self.get_accessing_classes(space) if is_write else self.get_writing_classes(space)
        return [other for other in candidates if not access_class.is_ordered_with(other, in_vf=in_vf)]


VECTOR_CORE = CoreKind(
    "AIV",
    local_spaces=(MemorySpace.UB,),
    own_classes=(
        AccessClass.SCALAR_LOAD,
        AccessClass.SCALAR_STORE,
        AccessClass.VEC_LOAD,
        AccessClass.VEC_STORE,
        AccessClass.COPY_OUT,
        AccessClass.COPY_IN,
        AccessClass.VF_SCALAR_LOAD,
        AccessClass.VF_SCALAR_STORE,
    ),
)
CUBE_CORE = CoreKind(
    "AIC",
    local_spaces=(
        MemorySpace.L1,
        MemorySpace.L0A,
        MemorySpace.L0B,
        MemorySpace.L0C,
        MemorySpace.BIAS,
        MemorySpace.FIXBUF,
    ),
    own_classes=(
        AccessClass.SCALAR_LOAD,
        AccessClass.SCALAR_STORE,
        AccessClass.L1_COPY_IN,
        AccessClass.CUBE_LOAD,
        AccessClass.MMAD,
        AccessClass.FIXPIPE,
        AccessClass.FIXPIPE_PARAMETER_LOAD,
    ),
)
