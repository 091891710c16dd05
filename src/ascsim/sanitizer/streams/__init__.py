"""Order between streams and the host. Work runs at once, so this tracks what could have overlapped."""
