"""The framework that defines instructions. It imports no instruction family."""
