"""A profiler that needs no GPU: it counts what the interpreter's lanes do. See docs/profiling.md."""
