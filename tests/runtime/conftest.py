import signal

import pytest


@pytest.fixture
def interruptible():
    """A shell's background job ignores SIGINT, and its children inherit that."""
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, previous)
