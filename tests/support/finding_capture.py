"""Captures the findings of a kernel."""

import warnings

import numpy as np

import ascsim

UNTOUCHED = -1


def capture_findings(function, *arguments):
    """Return the errors and warnings of `function(*arguments)`."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            function(*arguments)
        except ascsim.KernelError as error:
            return error.findings
    return [finding for warning in caught for finding in warning.message.findings]


def make_ramp_and_output(count=256):
    return np.arange(count, dtype=np.float32), np.full(count, UNTOUCHED, np.float32)


def wrap_in_namespace(name, source, kernel):
    """Wrap `source` so that it can share a build with other sources. Its kernel is launched as `run_<name>`."""
    entry = f"__global__ __vector__ void run_{name}(__gm__ float* x, __gm__ float* y) {{ {name}::{kernel}(x, y); }}"
    return f"namespace {name} {{\n{source}\n}}\n{entry}\n"
