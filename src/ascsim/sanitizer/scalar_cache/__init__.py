"""The model of the scalar data cache, which is coherent neither with copies nor with other cores."""
