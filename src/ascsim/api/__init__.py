"""The Python API: `ascsim.load` and `ascsim.Core`."""
