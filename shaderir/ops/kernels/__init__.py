"""The kernels that every operator may use: maps of expressions, and strided copies."""
