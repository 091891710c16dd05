"""Duplicates the code after an UpdateMask for the case that it activates every lane, where masking folds away."""

import re
from dataclasses import replace

from ascsim.codegen.vf.analysis import VectorFunction
from ascsim.isa.reg import masks
from ascsim.support.llvm.instructions import Instruction
from ascsim.support.llvm.module import Block

_NAME = re.compile(r"%[\w.]+")


def version_on_full_masks(vf: VectorFunction) -> list[Block]:
    """Return a copy of the blocks of `vf` with the versions. Their calls are added to `vf.calls`."""
    blocks, exit_labels = [], {}
    for block in vf.function.blocks:
        versions = _version_block(vf, block) or [Block(block.label, list(block.instructions))]
        blocks += versions
        exit_labels[block.label] = versions[-1].label
    for block in blocks:
        for index, item in enumerate(block.instructions):
            if item.opcode == "phi":
                arguments = re.sub(r"(%[\w.]+) \]", lambda match: f"{exit_labels[match[1]]} ]", item.arguments)
                block.instructions[index] = replace(item, arguments=arguments)
    return blocks


def _version_block(vf: VectorFunction, block: Block) -> list[Block] | None:
    """Return the head, the two versions and the join of `block`, or None if it cannot be versioned."""
    *instructions, terminator = block.instructions
    updates = (
        item
        for item in instructions
        if item in vf.calls and vf.calls[item].specialization.overload.body is masks.update_mask
    )
    if not (update := next(updates, None)):
        return None
    # What does not depend on the instructions moves before the branch, so that the join needs no phi.
    start = instructions.index(update)
    head, body, body_names = instructions[:start], list[Instruction](), set[str]()
    for item in instructions[start:]:
        has_effect = item.opcode in ("load", "store") or item in vf.calls or not item.result
        if item in vf.inputs or not (has_effect or body_names.intersection(item.local_names)):
            head.append(item)
        else:
            body.append(item)
            body_names.add(item.result)
    if any(body_names.intersection(item.local_names) for item in vf.function.instructions if item not in body):
        return None

    def rename(text: str) -> str:
        return _NAME.sub(lambda match: f"{match[0]}.full" if match[0] in body_names else match[0], text)

    copies = [replace(item, result=rename(item.result), arguments=rename(item.arguments)) for item in body]
    for item, copy in zip(body, copies, strict=True):
        if call := vf.calls.get(item):
            vf.calls[copy] = replace(call, arguments=list(map(rename, call.arguments)))

    call, label = vf.calls[update], block.label
    parameters = call.specialization.types | call.specialization.constants | call.specialization.overload.fixed
    lane_count = masks.get_lane_count(parameters["T"], parameters["reg_trait"])
    counter = next(argument for operand, argument in call.operands if operand.name == "remaining")
    head += update.derive(
        f"{label}.remaining = load i32, {counter}",
        f"{label}.is_full = icmp uge i32 {label}.remaining, {lane_count}",
        f"br i1 {label}.is_full, label {label}.full, label {label}.partial",
    )
    join = update.derive(f"br label {label}.join")
    return [
        Block(label, head),
        Block(f"{label}.full", copies + join),
        Block(f"{label}.partial", body + join),
        Block(f"{label}.join", [terminator]),
    ]
