"""Passes that fit a module to one use, before it is optimised: entry point, overrides, guards and grid."""
