"""A package, so that its servers and browsers stop when its tests end."""
