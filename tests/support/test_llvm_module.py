"""The IR parser."""

from ascsim.support.llvm.control_flow import ControlFlowGraph
from ascsim.support.llvm.instructions import Instruction, Pointer
from ascsim.support.llvm.module import Module

TEXT = """target triple = "x86_64-unknown-linux-gnu"
@table = global ptr @leaf
@.str = private constant [5 x i8] c"role\\00", section "llvm.metadata"
@llvm.global.annotations = appending global [1 x { ptr, ptr }] [{ ptr, ptr } { ptr @root, ptr @.str, ptr null }]

define void @root(i32 %0) !dbg !1 {
  br label %2

2:                                                ; preds = %1, %2
  %3 = load ptr, ptr @table, align 8, !dbg !3
  switch i32 %0, label %4 [
    i32 1, label %2
  ], !dbg !3

4:
  ret void
}

define void @leaf() {
  ret void
}

!1 = distinct !DISubprogram(name: "root", file: !2, line: 4)
!2 = !DIFile(filename: "a, \\C3\\A9.asc", directory: "/source")
!3 = !DILocation(line: 6, column: 1, scope: !1)
"""


def test_module_structure_survives_emission():
    module = Module(TEXT)
    assert module.annotations == {"role": {"@root"}}
    assert len(module.functions["@root"].blocks) == 3
    module = Module(module.emit())
    root = module.functions["@root"]
    assert module.find_reachable(["@root"]) == module.find_referrers(["@leaf"]) == {"@root", "@table", "@leaf"}
    assert module.get_location(root.blocks[1].instructions[0]) == ("/source/a, \xe9.asc", 6)
    assert ControlFlowGraph(root).find_loops() == {root.blocks[1]: {root.blocks[1]}}


def test_operands_are_split_outside_brackets():
    address = "getelementptr ([2 x i32], ptr addrspace(3) null, i64 1)"
    store = Instruction.parse(f"  store <2 x i8> <i8 1, i8 2>, ptr addrspace(3) {address}, align 2, !dbg !7")
    assert (store.address, store.debug_location) == (Pointer(3, address), ", !dbg !7")
    call = Instruction.parse(f"  %1 = call i64 (...) @f(ptr addrspace(3) {address}, i32 2) #3")
    assert (call.callee, call.split_call_arguments()) == ("@f", [f"ptr addrspace(3) {address}", "i32 2"])
