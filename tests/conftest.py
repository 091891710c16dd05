from support.instruction_coverage import InstructionCoverage


def pytest_addoption(parser):
    parser.addoption(
        "--instruction-coverage", action="store_true", help="list the untested instructions even after a partial run"
    )


def pytest_configure(config):
    config.pluginmanager.register(InstructionCoverage())
