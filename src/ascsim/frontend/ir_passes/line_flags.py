"""Makes device code set a flag for each of the user's source lines that it executes, for coverage."""

import json

from ascsim.frontend.ir_passes.translation_unit import TranslationUnit
from ascsim.support.llvm.instructions import Instruction
from ascsim.support.symbolizer import SourceLocation

# An array with a byte for each line, and a C string with the JSON list of the [file, line] of each byte.
FLAGS_SYMBOL, TABLE_SYMBOL = "ascsim_line_flags", "ascsim_line_table"
# These must start their block, or belong to a brace and not to a statement.
_SKIPPED_OPCODES = frozenset(("phi", "alloca", "unreachable"))
_SKIPPED_CALLEES = ("@llvm.lifetime.", "@llvm.dbg.")


def insert_line_flags(unit: TranslationUnit) -> None:
    """Set the flag before a line's first instruction in each block, since a finding can end a block anywhere."""
    module = unit.module
    indices: dict[tuple[str, int], int] = {}
    for name, function in module.functions.items():
        if name not in unit.device_names or unit.is_library(function):
            continue
        if not SourceLocation(*module.get_location(function)).is_user_code:
            continue
        for block in function.blocks:
            if any(instruction.opcode in ("landingpad", "resume") for instruction in block.instructions):
                continue
            instructions, flagged = [], set()
            for instruction in block.instructions:
                location = module.get_location(instruction) if _is_statement_code(instruction) else ("", 0)
                if location[1] and location not in flagged:
                    flagged.add(location)
                    flag = f"getelementptr (i8, ptr @{FLAGS_SYMBOL}, i64 {indices.setdefault(location, len(indices))})"
                    instructions += instruction.derive(f"store atomic i8 1, ptr {flag} unordered, align 1")
                instructions.append(instruction)
            block.instructions = instructions
    table = json.dumps(list(indices))
    literal = table.replace("\\", "\\5C").replace('"', "\\22")
    module.globals[f"@{FLAGS_SYMBOL}"] = f"global [{len(indices) + 1} x i8] zeroinitializer"
    module.globals[f"@{TABLE_SYMBOL}"] = f'constant [{len(table) + 1} x i8] c"{literal}\\00"'


def _is_statement_code(instruction: Instruction) -> bool:
    return not (
        instruction.opcode in _SKIPPED_OPCODES
        or instruction.opcode.startswith("#")
        or instruction.callee.startswith(_SKIPPED_CALLEES)
    )
