"""The SIMT threads of a block: their scheduler, and their checked memory accesses."""
