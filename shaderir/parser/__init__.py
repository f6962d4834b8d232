"""WGSL text to a syntax tree."""
