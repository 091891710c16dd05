"""`ascsim.load`: kernels as Python functions."""
