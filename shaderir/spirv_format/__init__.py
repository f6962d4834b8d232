"""What writing and reading SPIR-V have in common."""

# A module's first four bytes, in either byte order. They are here, as the grammar takes time to load.
MAGIC_BYTES = (b"\x03\x02\x23\x07", b"\x07\x23\x02\x03")
