"""The whole-VF compiler. docs/architecture.md describes it under "Compiled VFs"."""
