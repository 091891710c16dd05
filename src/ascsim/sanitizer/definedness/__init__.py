"""Shadow bits for undefined data, their origins and their propagation."""
