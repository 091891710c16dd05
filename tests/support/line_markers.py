"""Locates a line of a test's source by its trailing comment."""


def find_marked_line(source, mark):
    (number,) = (n for n, text in enumerate(source.read_text().splitlines(), 1) if text.endswith(f"// {mark}"))
    return number
