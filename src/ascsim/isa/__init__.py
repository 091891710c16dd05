"""The instruction set: the definition framework in `spec`, and one package per instruction family."""
