"""Expected conversion results, from ml_dtypes, en_dtypes and long double arithmetic. Values are raw bits."""

import en_dtypes
import ml_dtypes
import numpy as np

from ascsim.formats.element_types import ELEMENTS

_OTHER_DTYPES = {
    "hifloat8_t": en_dtypes.hifloat8,
    "fp4x2_e2m1_t": ml_dtypes.float4_e2m1fn,
    "fp4x2_e1m2_t": en_dtypes.float4_e1m2,
    "int4x2_t": ml_dtypes.int4,
}
# Mantissa bits, least normal exponent, largest value and the NaN that instructions write.
FLOATS = {
    "half": (10, -14, 65504, 0x7FFF),
    "bfloat16_t": (7, -126, 2.0**128 - 2.0**120, 0x7FFF),
    "float": (23, -126, 2.0**128 - 2.0**104, 0x7FFFFFFF),
    "double": (52, -1022, np.finfo(np.float64).max, 2**63 - 1),
    "fp8_e5m2_t": (2, -14, 57344, 0x7F),
    "fp8_e4m3fn_t": (3, -6, 448, 0x7F),
    "fp4x2_e2m1_t": (1, 0, 6, 0),
    "fp4x2_e1m2_t": (2, 0, 1.75, 0),
}
INTEGRAL_ROUNDINGS = {
    "rn": np.rint,
    "rna": lambda x: np.trunc(x) + np.trunc(2 * np.fmod(x, 1)),
    "rd": np.floor,
    "ru": np.ceil,
    "rz": np.trunc,
    "ro": lambda x: np.where(x == np.trunc(x), x, np.floor(x / 2) * 2 + 1),
}


def get_dtype(name):
    return np.dtype(_OTHER_DTYPES.get(name) or ELEMENTS[name].dtype)


def view_as_bits(array):
    return array.view(f"u{array.itemsize}")


def get_bit_width(name):
    return 4 if "4x2" in name else 8 * get_dtype(name).itemsize


@np.errstate(all="ignore")
def decode_values(bits, name):
    typed = bits.view(get_dtype(name))
    return (typed.astype(np.float32) if get_bit_width(name) <= 16 else typed).astype(np.longdouble)


def make_conversion_inputs(name, count=20000):
    """Return every code of a narrow type; for a wide type, ties with their neighbors, limits and random values."""
    bits, unsigned = get_bit_width(name), f"u{get_dtype(name).itemsize}"
    if bits <= 16:
        return np.arange(1 << bits).astype(unsigned)
    rng = np.random.default_rng(bits)
    random_bits = rng.integers(0, 1 << bits, count, unsigned)
    if name in FLOATS:
        moderate = (rng.standard_normal(count) * 2.0 ** rng.integers(-28, 68, count)).astype(get_dtype(name))
        limits = [np.inf, np.nan, 0, 65520, 61440, 464, 40960, *(format[2] for format in FLOATS.values())]
        with np.errstate(over="ignore"):
            edges = np.concatenate([limits, 2.0 ** np.arange(-150, 128)]).astype(get_dtype(name))
        edges, random_bits = (
            view_as_bits(np.concatenate([edges, -edges])),
            np.concatenate([random_bits, view_as_bits(moderate)]),
        )
    else:
        edges = 1 << np.arange(bits, dtype=unsigned)
        edges, random_bits = np.concatenate([edges, -edges]), random_bits >> rng.integers(0, bits, count, unsigned)
        random_bits = np.concatenate([random_bits, -random_bits])
    position = rng.integers(0, bits - 8, len(random_bits), unsigned)
    exact = np.concatenate([edges, (random_bits >> position | 1) << position])
    return np.concatenate([random_bits, exact, exact + 1, exact - 1])


@np.errstate(all="ignore")
def to_float(x, name, rounding="rn", saturate=False):
    digits, least_exponent, largest, nan = FLOATS[name]
    step = np.ldexp(np.longdouble(1), np.maximum(np.frexp(x)[1] - 1, least_exponent) - digits)
    size = np.where(np.isinf(x), np.inf, np.abs(INTEGRAL_ROUNDINGS[rounding](x / step) * step))
    inward = {"rd": x > 0, "ru": x < 0, "rz": True, "ro": True}.get(rounding, False) & np.isfinite(x)
    size = np.where(size > largest, np.where(inward | saturate | (nan == 0), largest, np.inf), size)
    exact = np.copysign(size, x).astype(np.float64 if name == "double" else np.float32)
    return np.where(np.isnan(x), 0 if saturate else nan, view_as_bits(exact.astype(get_dtype(name))))


@np.errstate(all="ignore")
def to_integer(x, name, rounding="rn", saturate=False):
    limits, span = ml_dtypes.iinfo(get_dtype(name)), np.longdouble(2) ** get_bit_width(name)
    integral = np.where(np.isinf(x), x, INTEGRAL_ROUNDINGS[rounding](x))
    integral = np.where(
        np.isinf(x) | saturate, np.clip(integral, np.longdouble(limits.min), np.longdouble(limits.max)), integral
    )
    return np.where(np.isnan(x), 0, np.mod(integral, span)).astype(np.uint64).astype(f"u{get_dtype(name).itemsize}")


@np.errstate(all="ignore")
def to_hifloat8(bits, source, rounding, saturate):
    x = decode_values(bits, source).astype(np.float32)
    if rounding == "rh":
        exponent = np.frexp(x)[1] - 1
        digits = np.select([exponent == -23, abs(exponent) > 15, abs(exponent) > 7], [-1, 0, 1], 2)
        steps = np.ldexp(abs(x).astype(np.float64), digits - exponent)
        scale, threshold = (4, (bits & 1) * 2 + 1) if source == "half" else (2**14, bits % 2**14)
        hybrid = np.ldexp(np.floor(steps) + (np.floor(steps % 1 * scale) >= threshold), exponent - digits)
        x = np.where((abs(exponent) > 3) & (exponent >= -23) & np.isfinite(x), np.copysign(hybrid, x), x)
    if saturate:
        x = np.where(np.isnan(x), 0, np.clip(x, -32768, 32768))
    return view_as_bits(x.astype(np.float32).astype(en_dtypes.hifloat8))


def convert_bits(bits, source, target, rounding="rn", saturate=False):
    if target == "hifloat8_t":
        return to_hifloat8(bits, source, rounding, saturate)
    if target == "fp8_e8m0_t":
        return (bits >> 7).astype(np.uint8)
    if target in FLOATS:
        return to_float(decode_values(bits, source), target, rounding, saturate and get_bit_width(target) < 32)
    return to_integer(decode_values(bits, source), target, rounding, saturate)
