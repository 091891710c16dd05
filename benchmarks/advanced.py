"""The high-level API on a tile of floats, with checks on, relative to NumPy on the same tile."""

import functools

import numpy as np
from timing import Row, format_duration, load_module, measure_seconds, read_enumerators

SHAPES = (4, 64), (128, 64), (4, 2048)
GENERATOR = np.random.Generator(np.random.Philox(0))


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def welford_update(x, y):
    deviation = x - y
    mean = y + deviation * 0.25
    return mean, y + deviation * (x - mean)


def layer_norm(x, y):
    deviation = x - x.mean(1, keepdims=True)
    return deviation / np.sqrt((deviation * deviation).mean(1, keepdims=True) + 1e-5) * y[0] + y[0]


def softmax(x, _):
    exponentials = np.exp(x - x.max(1, keepdims=True))
    return exponentials / exponentials.sum(1, keepdims=True)


# NumPy has no erf and no lgamma, so the baselines for them are the usual approximations.
NUMPY = {
    "Sin": lambda x, _: np.sin(x),
    "Tan": lambda x, _: np.tan(x),
    "Asin": lambda _, y: np.arcsin(y),
    "Atan": lambda x, _: np.arctan(x),
    "Sinh": lambda x, _: np.sinh(x),
    "Tanh": lambda x, _: np.tanh(x),
    "Asinh": lambda x, _: np.arcsinh(x),
    "Erf": lambda x, _: np.tanh(x * (1.128 + 0.103 * x * x)),
    "Lgamma": lambda _, y: (y - 0.5) * np.log(y) - y + 0.919 + 1 / (12 * y),
    "Log": lambda _, y: np.log(y),
    "Power": lambda x, y: y**x,
    "Fmod": np.fmod,
    "Hypot": np.hypot,
    "Floor": lambda x, _: np.floor(x),
    "Sign": lambda x, _: np.sign(x),
    "Clamp": lambda x, _: x.clip(-1, 1),
    "Where": lambda x, y: np.where(y.view(bool)[:, : x.shape[1]], x, y),
    "Sigmoid": lambda x, _: sigmoid(x),
    "Gelu": lambda x, _: x * sigmoid(1.5957691 * (x + 0.044715 * x * x * x)),
    "ReduceRows": lambda x, _: x.sum(1),
    "ReduceColumns": lambda x, _: x.sum(0),
    "Broadcast": lambda x, _: x[:, :1].repeat(x.shape[1], 1),
    "CumSum": lambda x, _: x.cumsum(1),
    "WelfordUpdate": welford_update,
    "LayerNorm": layer_norm,
    "RmsNorm": lambda x, y: x / np.sqrt((x * x).mean(1, keepdims=True) + 1e-5) * y[0],
    "SoftMax": softmax,
    "Sort": lambda x, _: x.argsort(kind="stable"),
    "TopK": lambda x, _: x.argpartition(-8)[:, -8:],
    "Philox": lambda x, _: GENERATOR.random(x.shape, np.float32),
    "Quantize": lambda x, y: np.rint(x * y[:, :1]).clip(-128, 127).astype(np.int8),
}


@np.errstate(over="ignore")
def call_repeatedly(rounds, function, *arguments):
    for _ in range(rounds):
        function(*arguments)


def measure_rows():
    module, rng = load_module("advanced"), np.random.default_rng(0)
    for work in read_enumerators("advanced"):
        kernel = module.instantiate(f"repeated<Work::{work}>")[1]
        for shape in SHAPES:
            x, y = rng.normal(0, 3, shape).astype(np.float32), rng.uniform(0.1, 1, shape).astype(np.float32)
            rounds = 1_000_000 // (x.size + 200)
            ascsim_seconds, numpy_seconds = measure_seconds(
                functools.partial(kernel, x, y, *shape, rounds),
                functools.partial(call_repeatedly, rounds, NUMPY[work], x, y),
                budget=0.05,
            )
            remark = f"{format_duration(ascsim_seconds / rounds / x.size)} an element"
            yield Row(f"{work}, {shape[0]} x {shape[1]}", ascsim_seconds / numpy_seconds, "x NumPy", remark=remark)
