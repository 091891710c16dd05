__spec__ = {"accumulate": "Accumulate"}


class Accumulate:
    def golden(total, terms, bias, scale=1, testcase_name=""):
        if testcase_name == "golden_raises":
            raise ArithmeticError("no result")
        if testcase_name == "missing_package":
            __import__("a_missing_package.module")
        total += sum(terms) * scale + (0 if bias is None else bias) + (testcase_name == "wrong <&\x1b> [red]")
        return total, total[total > 0]
