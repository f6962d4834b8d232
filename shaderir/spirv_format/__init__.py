"""What writing and reading SPIR-V have in common."""
