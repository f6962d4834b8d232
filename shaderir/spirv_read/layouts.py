"""The types of buffers: IR types for which `core.layout` gives the offsets and strides that are declared.

A struct gets WGSL's own layout, with `@size` for gaps, where that can match. Otherwise it is packed: every
member states its offset. Either kind may hold arrays with strides of their own.
"""

from dataclasses import replace

from shaderir.core.layout import align_of, round_up, runtime_array, size_of, stride_of, struct_layout
from shaderir.core.types import Array, Matrix, Member, Struct, Type, Vector
from shaderir.ir import IRError
from shaderir.spirv_read.sections import Decorations, Sections
from shaderir.spirv_read.types import Types, within_limit


class Layouts:
    def __init__(self, sections: Sections, types: Types) -> None:
        self.sections, self.types = sections, types
        self._structs: dict[tuple[int, bool], Type | None] = {}  # By id and by whether it is packed.

    def of_block(self, id_: int) -> Type:
        if not isinstance(self.types.value_type(id_), Struct):
            raise IRError("a buffer's type must be a struct")
        found = self._lay_out(id_, packed=False) or self._lay_out(id_, packed=True)
        assert found is not None
        return found

    def _lay_out(self, block: int, packed: bool) -> Type | None:
        """Lays out the structs inside first, with a stack of its own."""
        pending = [block]
        while pending:
            if (pending[-1], packed) in self._structs:
                pending.pop()
                continue
            inner = [self._through_arrays(part)[-1] for part in self.types.parts[pending[-1]]]
            waiting = [id_ for id_ in inner if id_ in self.types.parts and (id_, packed) not in self._structs]
            if not waiting:
                self._structs[pending[-1], packed] = self._struct(pending[-1], packed)
            pending += waiting
        return self._structs[block, packed]

    def _through_arrays(self, id_: int) -> list[int]:
        """The type, and then the element type of each array on the way in."""
        chain = [id_]
        while chain[-1] in self.types.counts:
            chain += self.types.parts[chain[-1]]
        return chain

    def _required(self, decorations: Decorations, name: str, id_: int) -> int:
        number = self.sections.number(decorations, name)
        if number is None or not (number or name == "Offset"):
            raise IRError(f"the type %{id_} is in a buffer, so it needs the decoration {name}")
        return number

    def _struct(self, id_: int, packed: bool) -> Type | None:
        plain = self.types.value_type(id_)
        assert isinstance(plain, Struct)
        members: list[Member] = []
        for index, part in enumerate(self.types.parts[id_]):
            decorations = self.sections.member_decorations[id_, index]
            type_ = self._member_type(part, decorations, packed)
            if type_ is None:
                return None
            offset = self._required(decorations, "Offset", id_)
            members.append(plain.members[index]._replace(type=type_, offset=offset))
        placed = members if packed else _with_gaps(members)
        return None if placed is None else within_limit(Struct(plain.name, tuple(placed) or plain.members))

    def _member_type(self, id_: int, decorations: Decorations, packed: bool) -> Type | None:
        *arrays, innermost = self._through_arrays(id_)
        type_: Type | None = self.types.value_type(innermost)
        if isinstance(type_, Struct):
            type_ = self._structs[innermost, packed]
        elif isinstance(type_, Matrix):
            stride = self._required(decorations, "MatrixStride", id_)
            type_ = _matrix(type_, stride, "RowMajor" in decorations, packed)
        for array in reversed(arrays):
            stride = self._required(self.sections.decorations[array], "ArrayStride", array)
            count = self.types.counts[array]
            if type_ is None or (isinstance(count, str) and not packed):  # An override sets its size.
                return None
            type_ = _array(Array(type_, count), stride, packed)
        return type_


def _matrix(matrix: Matrix, stride: int, by_rows: bool, packed: bool) -> Type | None:
    if by_rows:
        return _array(
            Array(Vector(matrix.element, matrix.columns), matrix.rows, matrix="rows"), stride, packed
        )
    if stride == stride_of(matrix):
        return matrix
    return _array(Array(matrix.column, matrix.columns, matrix="columns"), stride, packed)


def _array(array: Array, stride: int, packed: bool) -> Type | None:
    element = array.element
    if stride == stride_of(array):
        return array
    if not packed and (stride < size_of(element) or stride % align_of(element)):
        return None
    if not packed and isinstance(element, Struct) and not runtime_array(element):
        *others, last = element.members
        padded = last._replace(size=stride - struct_layout(element).offsets[-1])
        return within_limit(replace(array, element=Struct(element.name, (*others, padded))))
    return within_limit(replace(array, stride=stride))


def _with_gaps(members: list[Member]) -> list[Member] | None:
    """The members without their offsets, if WGSL's rules and `@size` put them in the same places."""
    placed: list[Member] = []
    start = end = 0
    for member in members:
        offset, align = member.offset or 0, align_of(member.type)
        if offset < end or offset % align or (offset and not placed):
            return None
        if offset != round_up(end, align):
            placed[-1] = placed[-1]._replace(size=offset - start)
        placed.append(member._replace(offset=None))
        start, end = offset, offset + size_of(member.type)
    return placed
