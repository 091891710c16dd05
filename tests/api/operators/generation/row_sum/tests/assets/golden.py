__golden__ = {"kernel": {"row_sum": "sum_rows"}}


def sum_rows(x, bias, defect=0):
    if defect == 3 and x.shape[1] > 1000:
        raise MemoryError("the row is too long")
    if defect == 5 and x.dtype == "int16":
        return x.repeat(2, axis=1)
    result = x.sum(axis=1, dtype=x.dtype) + (0 if bias is None else bias)
    return result + (defect == 4 and x.size and x.min() < 0 < x.max())
