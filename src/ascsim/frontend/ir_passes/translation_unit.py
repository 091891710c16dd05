"""A module together with the classification of its functions, which the passes share."""

from functools import cached_property

from ascsim.frontend.annotations import DEVICE_FUNCTION, KERNEL, VECTOR_FUNCTION
from ascsim.frontend.build_errors import BuildError, format_diagnostic
from ascsim.support.llvm.instructions import Instruction
from ascsim.support.llvm.module import Function, Module
from ascsim.support.symbolizer import SourceLocation, get_internal_directories

_INTRINSIC_PREFIX = "@ascsim_ir_"
_THREAD_ENTRY = "@ascsim_enter_thread"


class TranslationUnit:
    def __init__(self, module: Module) -> None:
        self.module = module
        self.requalified_names: set[str] = set()  # the functions in which a pass has made an access qualified
        # These functions only make clang emit the intrinsics. Without their bodies, the unused ones are dropped.
        for name in ("anchor", "simt_anchor"):
            if anchor := module.functions.get(_INTRINSIC_PREFIX + name):
                anchor.original_body = "  ret void"

    @cached_property
    def device_names(self) -> set[str]:
        """The functions that have a device qualifier, and all that they refer to."""
        roots = (self.module.annotations[role] for role in (KERNEL, VECTOR_FUNCTION, DEVICE_FUNCTION))
        return self.module.find_reachable(set[str]().union(*roots))

    @cached_property
    def thread_entry_names(self) -> set[str]:
        """The SIMT VFs and kernels."""
        functions = self.module.functions if _THREAD_ENTRY in self.module.functions else ()
        return {name for name in functions if _THREAD_ENTRY in self.module.references[name]}

    @cached_property
    def thread_names(self) -> set[str]:
        """The functions that SIMT threads run."""
        return self.module.find_reachable(self.thread_entry_names)

    @cached_property
    def scalar_names(self) -> set[str]:
        """The device functions that no VF or SIMT thread refers to."""
        return (
            self.device_names - self.thread_names - self.module.find_reachable(self.module.annotations[VECTOR_FUNCTION])
        )

    def is_library(self, function: Function) -> bool:
        """Test whether ascsim's headers define `function`. Those see the tag bits of UB pointers."""
        is_intrinsic = function.name.startswith(_INTRINSIC_PREFIX)
        return is_intrinsic or self.module.get_location(function)[0].startswith(self._library_directories)

    def format_intrinsic_call(self, name: str, return_type: str = "void", arguments: str = "") -> str:
        """Return a call of `ascsim_ir_<name>`, an always-inline function of include/ascsim/intrinsics.h."""
        assert _INTRINSIC_PREFIX + name in self.module.functions, f"intrinsics.h does not emit {name}"
        return f"call {return_type} {_INTRINSIC_PREFIX}{name}({arguments})"

    def create_error(self, instruction: Instruction, message: str) -> BuildError:
        return BuildError(format_diagnostic(SourceLocation(*self.module.get_location(instruction)), message))

    @cached_property
    def _library_directories(self) -> tuple[str, ...]:
        return get_internal_directories()
