"""The ids of types and constants, each declared once."""

import numpy as np
from numpy.typing import ArrayLike

from shaderir.core import constants
from shaderir.core.layout import stride_of, struct_layout
from shaderir.core.types import (
    BOOL,
    U32,
    VOID,
    Array,
    Atomic,
    Matrix,
    Pointer,
    Sampler,
    Scalar,
    Space,
    Struct,
    SubgroupMatrix,
    Texture,
    Type,
    Vector,
)
from shaderir.ir import Constant
from shaderir.spirv_emit.image_types import image_capabilities, image_operands
from shaderir.spirv_emit.words import NotLowered, Writer, enumerant, string

STORAGE_CLASSES = {
    Space.FUNCTION: "Function",
    Space.PRIVATE: "Private",
    Space.WORKGROUP: "Workgroup",
    Space.UNIFORM: "Uniform",
    Space.STORAGE: "StorageBuffer",
    Space.IMMEDIATE: "PushConstant",
    Space.HANDLE: "UniformConstant",
    Space.INPUT: "Input",
    Space.OUTPUT: "Output",
}
_MATRIX_USES = {"left": "MatrixAKHR", "right": "MatrixBKHR", "result": "MatrixAccumulatorKHR"}


def literal_words(scalar: Scalar, number: ArrayLike) -> list[int]:
    """SPIR-V writes the low word first, and extends the sign of a narrow signed integer."""
    data = np.asarray(number, scalar.dtype).tobytes()
    bits = int.from_bytes(data, "little", signed=scalar.is_signed)
    return [(bits >> shift) & 0xFFFFFFFF for shift in range(0, scalar.bits, 32)]


class Declarations:
    def __init__(self, writer: Writer) -> None:
        self.writer = writer
        self.types: dict[Type, int] = {}
        self.constants: dict[Constant, int] = {}
        self.words: dict[int, int] = {}
        self.shared: dict[tuple[str, tuple[int, ...]], int] = {}

    def type(self, type_: Type) -> int:
        id_ = self.types.get(type_)
        if id_ is None:
            id_ = self.types[type_] = self._declare(type_)
        return id_

    def function_type(self, result: Type, parameters: list[Type]) -> int:
        return self._shared("TypeFunction", *[self.type(type_) for type_ in (result, *parameters)])

    def sampled_image(self, texture: Texture) -> int:
        """The type of such a texture once it is joined with a sampler."""
        return self._shared("TypeSampledImage", self.type(texture))

    def address_of(self, pointee: Type) -> int:
        """The type of a pointer that is made from a device address."""
        storage_class = enumerant("StorageClass", "PhysicalStorageBuffer")
        return self._shared("TypePointer", storage_class, self.type(pointee))

    def _fresh(self, opcode: str, *operands: int) -> int:
        id_ = self.writer.new_id()
        self.writer.globals.add(opcode, id_, *operands)
        return id_

    def _shared(self, opcode: str, *operands: int) -> int:
        """For types that SPIR-V allows only once, though several of ours may come to the same one."""
        key = opcode, operands
        if key not in self.shared:
            self.shared[key] = self._fresh(opcode, *operands)
        return self.shared[key]

    def _declare(self, type_: Type) -> int:
        match type_:
            case Scalar(is_float=True):
                return self._fresh("TypeFloat", type_.bits)
            case Scalar(is_integer=True):
                return self._fresh("TypeInt", type_.bits, type_.is_signed)
            case Scalar():
                return self._fresh("TypeBool")
            case Vector(element, size):
                return self._fresh("TypeVector", self.type(element), size)
            case Matrix(columns=columns):
                return self._fresh("TypeMatrix", self.type(type_.column), columns)
            case Atomic(element):
                return self.type(element)
            case Pointer(space, store):
                storage_class = enumerant("StorageClass", STORAGE_CLASSES[space])
                return self._shared("TypePointer", storage_class, self.type(store))
            case Array():
                return self._array(type_)
            case Struct():
                return self._struct(type_)
            case Texture(element=element):
                for capability in image_capabilities(type_):
                    self.writer.require(capability)
                return self._shared("TypeImage", self.type(element), *image_operands(type_))
            case Sampler():
                return self._shared("TypeSampler")
            case SubgroupMatrix(role, element, columns, rows):
                self.writer.require("CooperativeMatrixKHR")
                use = enumerant("CooperativeMatrixUse", _MATRIX_USES[role])
                shape = [self.word(n) for n in (enumerant("Scope", "Subgroup"), rows, columns, use)]
                return self._fresh("TypeCooperativeMatrixKHR", self.type(element), *shape)
        assert type_ is VOID
        return self._fresh("TypeVoid")

    def _array(self, array: Array) -> int:
        if isinstance(array.count, str):
            raise NotLowered(str(array), "substitute-overrides")
        if array.count is None:
            id_ = self._fresh("TypeRuntimeArray", self.type(array.element))
        else:
            id_ = self._fresh("TypeArray", self.type(array.element), self.word(array.count))
        if array.laid_out:
            self.writer.decorate(id_, "ArrayStride", stride_of(array))
        return id_

    def _struct(self, struct: Struct) -> int:
        writer = self.writer
        id_ = self._fresh("TypeStruct", *[self.type(member.type) for member in struct.members])
        writer.name(id_, struct.name)
        for index, member in enumerate(struct.members):
            if writer.debug:
                writer.names.add("MemberName", id_, index, *string(member.name))
            if struct.laid_out:
                writer.decorate_member(id_, index, "Offset", struct_layout(struct).offsets[index])
                inner = member.type
                while isinstance(inner, Array):
                    inner = inner.element
                if isinstance(inner, Matrix):
                    writer.decorate_member(id_, index, "ColMajor")
                    writer.decorate_member(id_, index, "MatrixStride", stride_of(inner))
        return id_

    def word(self, number: int) -> int:
        """A u32 constant."""
        if number not in self.words:
            self.words[number] = self.constant(Constant.of(U32, number))
        return self.words[number]

    def constant(self, constant: Constant) -> int:
        id_ = self.constants.get(constant)
        if id_ is None:
            type_id = self.type(constant.type)
            opcode, operands = self._spell(constant)
            id_ = self.constants[constant] = self.writer.new_id()
            self.writer.globals.add(opcode, type_id, id_, *operands)
        return id_

    def _spell(self, constant: Constant) -> tuple[str, list[int]]:
        type_, data = constant.type, constant.data
        if type_ is BOOL:
            return "ConstantTrue" if data else "ConstantFalse", []
        if isinstance(type_, Scalar):
            return "Constant", literal_words(type_, np.asarray(data))
        if isinstance(type_, SubgroupMatrix):
            return "ConstantComposite", [self.constant(Constant.of(type_.element, np.asarray(data).flat[0]))]
        if data is None or constants.is_zero(data):
            return "ConstantNull", []
        return "ConstantComposite", [self.constant(constant.element(index)) for index in range(len(data))]
