"""The error for a VF that keeps the per-instruction path."""


class IneligibleError(Exception):
    """The VF has a form that cannot be compiled. The message names it."""
