"""The checks, one subpackage each."""
