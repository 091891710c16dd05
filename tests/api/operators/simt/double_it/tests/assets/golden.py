__golden__ = {"kernel": {"double_it": "compute"}}


def compute(x):
    return 2 * x
