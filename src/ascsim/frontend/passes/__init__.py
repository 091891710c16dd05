"""Token passes, which rewrite syntax only."""
