"""The host's side of a shader: its interface, and NumPy arrays to and from WGSL's layout."""
