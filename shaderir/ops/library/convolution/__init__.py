"""Operators that slide a window over one to three axes: convolutions and pooling."""
