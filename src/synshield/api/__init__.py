"""The functions of the top-level package, which take names or plain objects."""
