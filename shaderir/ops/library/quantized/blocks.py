"""A weight that stays quantized in memory: blocks.wgsl dequantizes it as a product loads it."""

from __future__ import annotations

from pathlib import Path

from shaderir.ops.dtypes import F32, U32, WgslType
from shaderir.ops.kernels.copy import contiguous_copy
from shaderir.ops.library.matmul.kernel_call import IN_PLACE
from shaderir.ops.plan.builder import PlanBuilder
from shaderir.ops.plan.loader import Loader, LoaderCode
from shaderir.ops.plan.params import Struct
from shaderir.ops.plan.tensor import Tensor

WHOLE = 2**31  # As a block's side, where one block spans the matrix.
_LOADER = Path(__file__).with_name("blocks.wgsl")


class Blocks(Loader):
    """`codes` is a matrix of bytes with contiguous rows, each holding `columns` codes of `bits` bits.

    `scales` has an element for each `block` of rows and columns. So has `zeros` if it holds floats; if
    not, it is packed as the codes are. Without it, every zero point is `usual_zero`.
    """

    computes = True

    def __init__(
        self,
        p: PlanBuilder,
        codes: Tensor,
        columns: int,
        bits: int,
        block: tuple[int, int],
        scales: Tensor,
        zeros: Tensor | None,
        usual_zero: int = 0,
    ) -> None:
        codes = _in_whole_words(p, codes)
        self._codes, self._scales, self._zeros = codes, scales, _in_whole_words(p, zeros) if zeros else None
        self._bits, self._block, self._usual_zero = bits, block, usual_zero
        self._per_byte = 8 // bits
        pitch, start = codes.strides[0] * self._per_byte, codes.offset * self._per_byte
        super().__init__(F32, codes.shape[0], columns, not (pitch % 4 or start % 4), pitch)

    def code(self, p: PlanBuilder, rows: range, width: int) -> LoaderCode:
        height, length = self._block
        codes = self._codes.sliced(0, rows.start, rows.stop)
        scales, zeros = (
            tensor.sliced(0, rows.start // height, rows[-1] // height + 1)
            for tensor in (self._scales, self._zeros or self._scales)
        )
        signed, packed = codes.dtype.kind == "i", zeros.dtype.kind != "f"
        per_item = self._per_byte if packed else 1
        params = Struct(
            "Blocks",
            scales=(p.offset(scales), *scales.strides),
            shift=self.shift,
            zeros=(p.offset(zeros) * per_item, zeros.strides[0] * per_item, zeros.strides[1]),
            usual_zero=self._usual_zero + (signed << (self._bits - 1)),
            first_row=rows.start % height,
            offset=p.offset(codes) * self._per_byte,
            pitch=codes.strides[0] * self._per_byte,
        )
        prelude = {
            "BITS": self._bits,
            "SIGNED": signed,
            "BLOCK_ROWS": height,
            "BLOCK_COLUMNS": length,
            "Scale": WgslType(scales.dtype),
            "HAS_ZEROS": self._zeros is not None,
            "PACKED_ZEROS": packed,
            "Zero": WgslType(U32 if packed else zeros.dtype),
        }
        return LoaderCode(
            (_LOADER, IN_PLACE), prelude, {"codes": codes, "scales": scales, "zeros": zeros}, params
        )


def _in_whole_words(p: PlanBuilder, tensor: Tensor) -> Tensor:
    """Bytes are read as u32, and only a temporary is sure to go on to the end of its last one."""
    is_ragged = tensor.dtype.itemsize == 1 and (tensor.offset + tensor.extent) % 4
    return contiguous_copy(p, tensor) if is_ragged else tensor
