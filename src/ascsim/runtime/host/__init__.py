"""The `acl*` API, the device heap and the program runner."""
