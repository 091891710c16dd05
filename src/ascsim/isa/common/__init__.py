"""Lane operations, mode enums and constants that several families share."""
