"""What the runtime appends to the immediate data of a shader that reaches its buffers by their addresses.

The shader's own data is padded to 8 bytes. Then come the address of some spare memory and that of each
buffer, as u64, and the size of each buffer in bytes, as u32.
"""

import struct
from collections.abc import Sequence

from shaderir.core.layout import round_up

PASS_NAME = "storage-to-addresses"
VARIABLE_NAME = "__addresses"  # No WGSL name starts with two underscores.
SPARE_BYTES = 4096  # Accesses that are out of range go there.
LARGEST_BUFFER = 2**32 - 4


def immediate_size(own_bytes: int, buffers: int) -> int:
    return round_up(round_up(own_bytes, 8) + 8 + 12 * buffers, 8)


def with_addresses(own: bytes, spare: int, addresses: Sequence[int], sizes: Sequence[int]) -> bytes:
    count = len(addresses)
    layout = f"<{round_up(len(own), 8)}s{count + 1}Q{count}I{count % 2 * 4}x"
    return struct.pack(layout, own, spare, *addresses, *sizes)
