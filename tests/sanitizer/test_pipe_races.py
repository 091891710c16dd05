"""On random programs, the sanitizer and the reference model report the same races at each instruction."""

import random
import runpy
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from support.finding_capture import capture_findings

from ascsim import Core, basic, capi, reg
from ascsim.sanitizer.pipe_races.vector_clocks import MAX_EPOCH

model = SimpleNamespace(**runpy.run_path(str(Path(__file__).with_name("order_model.py"))))

PIPES = {name: getattr(capi, f"PIPE_{name}") for name in model.PIPES}
REGION_BYTES = 1024
STEP_COUNT = 60


class Program:
    """A random program. Most racing instructions are skipped so that it grows long; the first one kept ends it."""

    def __init__(self, core, seed):
        self.core, self.random = core, random.Random(seed)
        core.ub.write(0, np.zeros(9 * REGION_BYTES, np.uint8))
        self.gm = core.global_memory(np.zeros(REGION_BYTES, np.uint8))
        self.registers = [reg.RegTensor(np.uint32) for _ in range(4)]
        self.loads = [set() for _ in self.registers]
        self.full_mask = reg.CreateMask(np.uint32)
        for register in self.registers:
            reg.Duplicate(register, 0)
        self.pipes, self.vf = model.Pipes(), model.VectorFunction()
        self.flags, self.mutexes = {}, {}
        self.finding_code = None

    def execute(self, expected, function, *arguments):
        if expected and self.random.random() < 0.85:
            return False
        actual = {finding.code for finding in capture_findings(function, *arguments)}
        assert bool(actual) == bool(expected) and actual <= expected
        self.finding_code = min(actual, default=None)
        return True

    def leave_vf(self):
        self.core.end_vf()
        self.vf, self.loads = model.VectorFunction(), [set() for _ in self.registers]

    def emit_vector_access(self):
        choose, register_index, writes = self.random.choice, self.random.randrange(4), self.random.random() < 0.5
        register, start = self.registers[register_index], choose(range(0, REGION_BYTES, 32))
        shape = choose(["whole", "element", "unaligned", "blocks", "indexed", "masked" if writes else "whole"])
        start += choose(range(0, 32, 4)) if shape in ("element", "unaligned") else 0
        pointer, lanes = self.core.ub.pointer(start, np.uint32), choose([1, 3, 8, 21])
        blocks = {"data_mode": reg.DataCopyMode.DATA_BLOCK_COPY}
        step, active = choose([1, 2, 9, 30]), choose([64, 64, lanes])
        indices = [choose([0, 1]) % step + step * lane for lane in range(64)]
        index_register = reg.RegTensor.of(np.array(indices, np.uint32))
        byte_offsets, load, store = {
            "whole": (
                range(256),
                lambda: reg.LoadAlign(register, pointer),
                lambda: reg.StoreAlign(pointer, register, self.full_mask),
            ),
            "masked": (
                range(4 * lanes),
                None,
                lambda: reg.StoreAlign(pointer, register, reg.UpdateMask(np.uint32, lanes)),
            ),
            "element": (
                range(4),
                lambda: reg.LoadAlign(register, pointer, dist=reg.LoadDist.DIST_BRC_B32),
                lambda: reg.StoreAlign(pointer, register, self.full_mask, dist=reg.StoreDist.DIST_FIRST_ELEMENT_B32),
            ),
            "unaligned": (
                range(4 * lanes if writes else 256),
                lambda: reg.Load(register, pointer),
                lambda: reg.Store(pointer, register, lanes),
            ),
            "indexed": (
                [4 * index + byte for index in indices[:active] for byte in range(4)],
                lambda: reg.Gather(register, pointer, index_register, reg.UpdateMask(np.uint32, active)),
                lambda: reg.Scatter(pointer, register, index_register, reg.UpdateMask(np.uint32, active)),
            ),
            "blocks": (
                [96 * block + byte for block in range(8) for byte in range(32)],
                lambda: reg.LoadAlign(register, pointer, 3, self.full_mask, **blocks),
                lambda: reg.StoreAlign(pointer, register, 3, self.full_mask, **blocks),
            ),
        }[shape]
        access = model.Access("V", "ub", frozenset(start + byte for byte in byte_offsets), writes, register_index)
        loads = self.loads[register_index] if writes else set()
        expected = {"pipe-race"} if self.pipes.has_race(access) else set()
        expected |= {"missing-barrier"} if self.vf.has_race(access, loads) else set()
        if self.execute(expected, store if writes else load):
            self.pipes.add_access(access)
            self.vf.add_access(access, loads)
            self.loads[register_index] = loads if writes else {access}

    def emit_add(self):
        result, left, right = (self.random.randrange(4) for _ in range(3))
        reg.Add(self.registers[result], self.registers[left], self.registers[right], self.full_mask)
        self.loads[result] = self.loads[left] | self.loads[right]

    def emit_local_barrier(self):
        after_stores, blocks_stores = self.random.choice([(True, False), (False, True), (True, True)])
        kinds = reg.MemType.VEC_LOAD, reg.MemType.VEC_STORE
        reg.LocalMemBar(source=kinds[after_stores], target=kinds[blocks_stores])
        self.vf.add_barrier(after_stores, blocks_stores)

    def emit_copy(self):
        is_copy_in, size = self.random.random() < 0.5, self.random.choice([32, 64, 288, 608])
        local, remote = self.random.randrange(0, REGION_BYTES, 32), self.random.randrange(REGION_BYTES - size)
        accesses = [
            model.Access("MTE2" if is_copy_in else "MTE3", memory, frozenset(range(start, start + size)), writes)
            for memory, start, writes in (("ub", local, is_copy_in), ("gm", remote, not is_copy_in))
        ]
        ends = self.core.ub.pointer(local, np.uint8), self.gm + remote
        call = (capi.asc_copy_gm2ub, *ends) if is_copy_in else (capi.asc_copy_ub2gm, *ends[::-1])
        self.leave_vf()
        if self.execute({"pipe-race"} if any(map(self.pipes.has_race, accesses)) else set(), *call, size):
            for access in accesses:
                self.pipes.add_access(access)

    def emit_flag(self):
        self.leave_vf()
        source, target = key = tuple(self.random.sample(model.PIPES, 2))
        if key not in self.flags:
            capi.asc_sync_notify(PIPES[source], PIPES[target], 0)
            self.flags[key] = self.pipes.release(source)
        if self.random.random() < 0.7:
            capi.asc_sync_wait(PIPES[source], PIPES[target], 0)
            self.pipes.acquire(target, self.flags.pop(key))

    def emit_pipe_barrier(self):
        self.leave_vf()
        pipe = self.random.choice(model.PIPES[1:])
        basic.PipeBarrier(pipe=PIPES[pipe])
        self.pipes.acquire(pipe, self.pipes.release(pipe))

    def emit_mutex(self):
        self.leave_vf()
        pipe, id = self.random.choice(model.PIPES), self.random.randrange(2)
        holder, released = self.mutexes.get(id, (pipe, set()))
        capi.asc_lock(PIPES[pipe], id)
        if holder != pipe:
            self.pipes.acquire(pipe, released)
        capi.asc_unlock(PIPES[pipe], id)
        self.mutexes[id] = pipe, released | self.pipes.release(pipe)

    def run(self, weights):
        for step in self.random.choices(list(weights), list(weights.values()), k=STEP_COUNT):
            if self.finding_code is None:
                step(self)
        for source, target in self.flags:
            capi.asc_sync_wait(PIPES[source], PIPES[target], 0)
        return self.finding_code


IN_ONE_VF = {Program.emit_vector_access: 6, Program.emit_add: 2, Program.emit_local_barrier: 3}
ACROSS_PIPES = {
    Program.emit_vector_access: 3,
    Program.emit_copy: 3,
    Program.emit_flag: 6,
    Program.emit_pipe_barrier: 1,
    Program.emit_mutex: 2,
}


@pytest.mark.parametrize("program_count", [80, pytest.param(4000, marks=pytest.mark.exhaustive)])
@pytest.mark.parametrize(("weights", "code"), [(IN_ONE_VF, "missing-barrier"), (ACROSS_PIPES, "pipe-race")])
def test_checker_agrees_with_the_model(weights, code, program_count):
    finding_codes = set()
    for seed in range(program_count):
        with Core() as core:
            finding_codes.add(Program(core, seed).run(weights))
    assert {None, code} <= finding_codes


def test_reused_address_gets_new_register_identity():
    with Core() as core:
        pointer = core.ub.pointer(0, np.uint32)
        reg.StoreAlign(pointer, reg.RegTensor.of(1, np.uint32), reg.CreateMask(np.uint32))
        findings = capture_findings(reg.LoadAlign, reg.RegTensor(np.uint32), pointer)
    assert [finding.code for finding in findings] == ["missing-barrier"]


def test_clocks_reset_before_overflow():
    with Core() as core:
        clocks = core.machine.state.shadow.clocks
        clocks[:] = [MAX_EPOCH - 2] * len(clocks)
        capi.asc_sync()
        pointer, all_lanes = core.ub.pointer(0, np.uint32), reg.CreateMask(np.uint32)
        stored, loaded = reg.RegTensor(np.uint32), reg.RegTensor(np.uint32)
        reg.Duplicate(stored, 1)
        reg.StoreAlign(pointer, stored, all_lanes)
        assert [finding.code for finding in capture_findings(core.end_vf)] == ["unsupported"]
        assert max(clocks) < 100
        reg.LoadAlign(loaded, pointer)
        assert [finding.code for finding in capture_findings(reg.StoreAlign, pointer, stored, all_lanes)] == [
            "missing-barrier"
        ]
