"""A pytest plugin that fails a full run if some public instruction definition was never compiled.

It records routines where they are loaded, not where they are generated, so the result is independent of the cache.
"""

import subprocess

import pytest

from ascsim.api.instructions import trampoline
from ascsim.api.kernels import entry_table
from ascsim.isa.spec import registry
from ascsim.isa.spec.mangling import demangle_keys, is_instruction_routine

OUTPUT_KEY = "compiled_overload_ids"


def list_linked_overload_ids(library):
    symbols = subprocess.run(["nm", "-j", library], capture_output=True, text=True, check=True).stdout.split()
    return {demangle_keys(name)[0] for name in symbols if is_instruction_routine(name)}


def find_untested_definitions(overload_ids):
    """Return the first overload of each definition that users can name and that has no overload in `overload_ids`."""
    definitions = {}
    for overload in registry.get_overloads().values():
        definitions.setdefault((overload.body, overload.summary), []).append(overload)
    return [
        overloads[0]
        for overloads in definitions.values()
        if any(not name.startswith("op::") for overload in overloads for name in overload.names)
        and overload_ids.isdisjoint(overload.id for overload in overloads)
    ]


def is_full_run(config):
    option = config.option
    filters = (option.keyword, option.deselect, option.ignore, option.ignore_glob, config.getoption("lf", False))
    return (
        config.args_source is pytest.Config.ArgsSource.TESTPATHS
        and option.markexpr in ("", "not exhaustive")
        and not (any(filters) or option.collectonly or option.setuponly or config.getoption("stepwise", False))
    )


class InstructionCoverage:
    def __init__(self):
        self.overload_ids, self.untested = set(), []

    def pytest_sessionstart(self, session):
        load_routine, load_entry_table = trampoline.load_routine, entry_table.load_entry_table

        def record_routine(specialization, *arguments):
            address = load_routine(specialization, *arguments)
            self.overload_ids.add(specialization.overload.id)
            return address

        def record_library(library, *arguments):
            self.overload_ids |= list_linked_overload_ids(library)
            return load_entry_table(library, *arguments)

        patch = pytest.MonkeyPatch()
        patch.setattr(trampoline, "load_routine", record_routine)
        patch.setattr(entry_table, "load_entry_table", record_library)
        session.config.add_cleanup(patch.undo)

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node):
        self.overload_ids.update(getattr(node, "workeroutput", {}).get(OUTPUT_KEY, ()))

    def pytest_sessionfinish(self, session):
        config = session.config
        if hasattr(config, "workeroutput"):
            config.workeroutput[OUTPUT_KEY] = sorted(self.overload_ids)
        elif config.option.instruction_coverage or (is_full_run(config) and session.exitstatus == pytest.ExitCode.OK):
            self.untested = find_untested_definitions(self.overload_ids)
            if self.untested:
                session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def pytest_terminal_summary(self, terminalreporter):
        if self.untested:
            terminalreporter.section("instructions that no test compiles", red=True)
            for overload in self.untested:
                terminalreporter.line(overload.text)
