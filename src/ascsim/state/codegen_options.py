"""The options that select a routine's generated code."""

from dataclasses import dataclass


@dataclass(frozen=True)
class CodegenOptions:
    checked: bool = True
    traced: bool = False  # emit probes for the profile and the trace page
    whole_vf: bool = False  # the code is inlined into a compiled VF; see codegen/vf/
