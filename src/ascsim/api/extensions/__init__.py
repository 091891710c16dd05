"""Runs the host calls of a library from `ascsim cc -shared` that Python has loaded, such as a PyTorch extension."""
