"""Embeds the IR of each VF in the program, and lets a routine run its compiled form instead; see codegen/vf/.

The copy of a VF is a function of a capture array, with 8 bytes for each value or variable of the enclosing function
that it uses. The original stays in place as the per-instruction path.
"""

import ctypes
import re
import zlib
from collections import defaultdict
from dataclasses import dataclass, field

from ascsim.frontend.annotations import VF_ENTER, VF_LEAVE
from ascsim.frontend.ir_passes.translation_unit import TranslationUnit
from ascsim.isa.spec.mangling import VF_ENTER_SYMBOL, VF_LEAVE_SYMBOL, get_vf_name
from ascsim.state.layout.compiled_vf import VfDescriptor
from ascsim.support.llvm.instructions import SCALAR_TYPE, Instruction
from ascsim.support.llvm.module import Block, Function, find_closure

_SOURCE = "@ascsim.vf.source"
_INVOKE_TARGETS = re.compile(r"\s+to label (%[\w.]+) unwind label %[\w.]+")
_LIFETIME_PREFIX = "@llvm.lifetime."


@dataclass(eq=False)
class _Region:
    """The blocks of one VF. `before` branches to its entry, and `last` branches to `after`."""

    before: Block
    blocks: list[Block]
    last: Block
    after: Block
    values: dict[str, str] = field(default_factory=dict)  # the captured SSA values, with their types
    variables: dict[str, str] = field(default_factory=dict)  # the scalar variables that are copied in
    outputs: set[str] = field(default_factory=set)  # those of them that are also copied out
    allocas: list[Instruction] = field(default_factory=list)  # of the variables that the copy declares
    initializers: list[Instruction] = field(default_factory=list)  # of those that the original declares outside

    @property
    def captures(self) -> list[tuple[str, str]]:
        return [*self.values.items(), *self.variables.items()]


def embed_vector_functions(unit: TranslationUnit) -> None:
    module = unit.module
    constructors = module.annotations[VF_ENTER]
    regions = [
        (function, region)
        for name, function in module.functions.items()
        if any(constructor in function.original_body for constructor in constructors)
        for region in _RegionFinder(unit, function).find_regions()
    ]
    if not regions:
        return
    copies = [_format_copy(get_vf_name(index), region) for index, (_, region) in enumerate(regions)]
    source = zlib.compress(module.extract_dependencies("\n".join(copies)).encode("latin-1"), 1)
    escaped = source.hex("\\")
    module.globals[_SOURCE] = f'private constant [{len(source)} x i8] c"\\{escaped}"'
    for symbol in (VF_ENTER_SYMBOL, VF_LEAVE_SYMBOL):
        module.declare(f"@{symbol}", "i64", "ptr, ptr captures(none)")
    rest = f"[{ctypes.sizeof(VfDescriptor) - VfDescriptor.read_inputs.offset} x i8]"
    for index, (function, region) in enumerate(regions):
        descriptor = f"{get_vf_name(index)}.descriptor"
        fields = f"ptr {_SOURCE}, i64 {len(source)}, i64 {index}, {rest} zeroinitializer"
        module.globals[descriptor] = f"private global {{ ptr, i64, i64, {rest} }} {{ {fields} }}, align 64"
        _insert_dispatch(function, region, descriptor)


class _RegionFinder:
    def __init__(self, unit: TranslationUnit, function: Function) -> None:
        self._unit, self._function = unit, function

    def find_regions(self) -> list[_Region]:
        """Split the function's blocks at the ends of each outermost VF, and return those VFs that can be copied."""
        bounds = self._find_bounds()
        starts = {instruction for pair in bounds for instruction in pair}
        for block in list(self._function.blocks):
            for index in reversed([index for index, item in enumerate(block.instructions) if item in starts]):
                self._function.split_block(block, index)
        self._index_blocks()
        blocks = self._function.blocks
        indices = {block.instructions[0]: index for index, block in enumerate(blocks)}
        regions = []
        for first, destructor in bounds:
            entry, after = indices[first], indices[destructor]
            members = self._find_reachable(blocks[entry], barrier=blocks[after - 1])
            if blocks[after - 1] in members:
                region_blocks = [blocks[entry], *(item for item in blocks if item in members - {blocks[entry]})]
                regions.append(_Region(blocks[entry - 1], region_blocks, blocks[after - 1], blocks[after]))
        self._regions = [region for region in regions if not any(region.before in other.blocks for other in regions)]
        self._uses: defaultdict[str, list[tuple[Block, Instruction]]] = defaultdict(list)
        for block in self._find_reachable(blocks[0]):
            for instruction in block.instructions:
                for name in instruction.local_names:
                    self._uses[name].append((block, instruction))
        self._definitions = {item.result: item for item in self._function.instructions if item.result}
        return [region for region in self._regions if self._classify_names(region)]

    def _index_blocks(self) -> None:
        blocks = {block.label: block for block in self._function.blocks}
        # Device code throws no exceptions, so the unwind edges are left out.
        self._successors = {
            block: [
                blocks[label] for label in block.successors[: 1 if block.instructions[-1].opcode == "invoke" else None]
            ]
            for block in blocks.values()
        }

    def _find_reachable(self, start: Block, barrier: Block | None = None) -> set[Block]:
        return find_closure([start], lambda block: () if block is barrier else self._successors[block])

    def _find_bounds(self) -> list[tuple[Instruction, Instruction]]:
        """Return the first instruction of each VF, and the destructor call after its last."""
        self._index_blocks()
        reachable, annotations = self._find_reachable(self._function.blocks[0]), self._unit.module.annotations
        calls = [
            (block, item, item.callee)
            for block in self._function.blocks
            if block in reachable
            for item in block.instructions
            if item.opcode in ("call", "invoke")
        ]
        bounds = []
        for block, constructor, _ in (call for call in calls if call[2] in annotations[VF_ENTER]):
            scope = constructor.local_names[0]
            ends = [item for _, item, callee in calls if callee in annotations[VF_LEAVE] and scope in item.local_names]
            if self._unit.is_library(self._function):
                # `asc_vf_call` takes references, which would keep its caller's variables in memory. Start after it has
                # read them, at the call of the VF.
                first = [item for _, item, callee in calls if not callee.startswith("@llvm.") and item not in ends][-1]
            elif constructor.opcode == "invoke":
                first = self._successors[block][0].instructions[0]
            else:
                first = block.instructions[block.instructions.index(constructor) + 1]
            if len(ends) == 1 and first is not ends[0]:
                bounds.append((first, ends[0]))
        return bounds

    def _classify_names(self, region: _Region) -> bool:
        """Fill in the captures and locals of `region`. Return False if it has a form that cannot be copied."""
        members = set(region.blocks)
        instructions = [item for block in region.blocks for item in block.instructions]
        results = {item.result for item in instructions if item.result}
        if any(block not in members for name in results for block, _ in self._uses[name]):
            return False
        if any(item.opcode in ("ret", "alloca") for item in instructions):
            return False
        parameters = self._function.parameter_types
        for name in dict.fromkeys(name for item in instructions for name in item.local_names if name not in results):
            definition = self._definitions.get(name)
            if definition and definition.opcode == "alloca":
                self._classify_variable(region, members, definition)
            elif definition or name in parameters:
                region.values[name] = definition.result_type if definition else parameters[name]
        return all(map(SCALAR_TYPE.fullmatch, region.values.values()))

    def _classify_variable(self, region: _Region, members: set[Block], alloca: Instruction) -> None:
        name, variable_type = alloca.result, alloca.split_operands()[0]
        outside = [(block, item) for block, item in self._uses[name] if block not in members]
        if not outside:
            region.allocas.append(alloca)
        elif SCALAR_TYPE.fullmatch(variable_type) and not any(self._may_retain(item, name) for _, item in outside):
            region.variables[name] = variable_type
            if any(block in members and item.opcode != "load" for block, item in self._uses[name]):
                region.outputs.add(name)
        elif (initializers := self._find_initializers(region, name, outside)) is not None:
            region.allocas.append(alloca)
            region.initializers += map(_convert_to_call, initializers)
        else:
            region.values[name] = "ptr"

    def _may_retain(self, instruction: Instruction, name: str) -> bool:
        """Return whether `instruction` could create another pointer to the variable `name`."""
        if instruction.opcode in ("load", "store"):
            return instruction.split_operands()[0].endswith(f" {name}")
        return not (instruction.callee.startswith(_LIFETIME_PREFIX) or self._calls_library(instruction))

    def _calls_library(self, instruction: Instruction) -> bool:
        callee = self._unit.module.functions.get(instruction.callee)
        return bool(callee and self._unit.is_library(callee))

    def _find_initializers(
        self, region: _Region, name: str, outside: list[tuple[Block, Instruction]]
    ) -> list[Instruction] | None:
        """Return the constant initializer of an object, such as a register, that has no value outside `region`.

        The copy of the VF can then declare it. Return None for any other object.
        """
        users = [other for other in self._regions if any(block in other.blocks for block, _ in outside)]
        rest = [(block, item) for block, item in outside if not any(block in other.blocks for other in users)]
        declaration = next((block for block, item in rest if item.callee.startswith(f"{_LIFETIME_PREFIX}start")), None)
        initializers = [item for _, item in rest if not item.callee.startswith(_LIFETIME_PREFIX)]
        is_constant = all(
            item.callee in self._unit.module.functions
            and {used for used in item.local_names if used[1].isdigit()} == {name}
            for item in map(_convert_to_call, initializers)
        )
        pairs = [(region, region), *((region, other) for other in users), *((other, region) for other in users)]
        if len(initializers) > 1 or not is_constant:
            return None
        if any(second.blocks[0] in self._find_reachable(first.after, declaration) for first, second in pairs):
            return None
        return initializers


def _convert_to_call(instruction: Instruction) -> Instruction:
    if instruction.opcode != "invoke":
        return instruction
    return Instruction(instruction.result, "call", _INVOKE_TARGETS.sub("", instruction.arguments))


def _format_slots(region: _Region, prefix: str) -> list[str]:
    """Return instructions that define `<prefix>.<index>` as the address of each slot of the capture array `prefix`."""
    return [f"{prefix}.{index} = getelementptr i64, ptr {prefix}, i64 {index}" for index in range(len(region.captures))]


def _format_copy(name: str, region: _Region) -> str:
    """Return the definition of the function `name`, which is a copy of `region`."""
    lines = _format_slots(region, "%captures")
    lines += map(str, region.allocas)
    epilogue = []
    for index, (captured, captured_type) in enumerate(region.captures):
        load = f"load {captured_type}, ptr %captures.{index}"
        if captured in region.values:
            lines.append(f"{captured} = {load}")
            continue
        lines += [f"{captured} = alloca {captured_type}", f"%in.{index} = {load}"]
        lines.append(f"store {captured_type} %in.{index}, ptr {captured}")
        if captured in region.outputs:
            epilogue.append(f"%out.{index} = load {captured_type}, ptr {captured}")
            epilogue.append(f"store {captured_type} %out.{index}, ptr %captures.{index}")
    lines += [*map(str, region.initializers), f"br label {region.blocks[0].label}"]
    for block in region.blocks:
        lines += [f"{block.label[1:]}:", *(str(_convert_to_call(item)) for item in block.instructions)]
        if block.instructions[-1].opcode == "invoke":
            lines.append(f"br label {block.successors[0]}")
    lines = ["entry:", *lines, f"{region.after.label[1:]}:", *epilogue, "ret void"]
    body = "\n".join(line if line.endswith(":") else f"  {line.strip()}" for line in lines)
    # Numbered names must ascend, and the copy reorders them.
    body = re.sub(r"(%|^)(?=\d)", r"\1n", body, flags=re.MULTILINE)
    return f"define void {name}(ptr %captures) {{\n{body}\n}}\n"


def _insert_dispatch(function: Function, region: _Region, descriptor: str) -> None:
    captures, result, has_run, skip = (function.create_name() for _ in range(4))
    prologue, epilogue = _format_slots(region, captures), []
    for index, (captured, captured_type) in enumerate(region.captures):
        value = captured
        if captured in region.variables:
            value = function.create_name()
            prologue.append(f"{value} = load {captured_type}, ptr {captured}")
        prologue.append(f"store {captured_type} {value}, ptr {captures}.{index}")
        if captured in region.outputs:
            epilogue.append(f"{value}.out = load {captured_type}, ptr {captures}.{index}")
            epilogue.append(f"store {captured_type} {value}.out, ptr {captured}")
    arguments = f"(ptr {descriptor}, ptr {captures}) nounwind nomerge"
    destructor = region.after.instructions[0]
    region.before.instructions[-1:] = destructor.derive(
        *prologue,
        f"{result} = call i64 @{VF_ENTER_SYMBOL}{arguments}",
        f"{has_run} = icmp ne i64 {result}, 0",
        f"br i1 {has_run}, label {skip}, label {region.blocks[0].label}",
    )
    region.last.instructions[-1:-1] = destructor.derive(f"{result}.end = call i64 @{VF_LEAVE_SYMBOL}{arguments}")
    function.blocks.append(Block(skip, destructor.derive(*epilogue, f"br label {region.after.label}")))
    function.blocks[0].instructions.insert(0, Instruction(captures, "alloca", f"[{len(region.captures)} x i64]"))
