import numpy as np

__golden__ = {"kernel": {"soft_sign": "compute_soft_sign"}}


def compute_soft_sign(x, **kwargs):
    wide = x.astype(np.float32)
    return (wide / (1 + np.abs(wide))).astype(x.dtype)
