"""The raw cffi layer of the `vulkan` package, with structs that keep what they point to alive."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, TypeAlias

from shaderir.vk_runtime import loader
from shaderir.vk_runtime.errors import DeviceError, DeviceLostError, OutOfMemoryError

Handle: TypeAlias = Any  # A Vulkan handle, or a pointer to a struct.

ffi: Any = loader.declarations()
vk: Any = loader.open_loader(ffi)
NULL: Handle = ffi.NULL

_STRUCTURE_TYPES = {
    name.removeprefix("VK_STRUCTURE_TYPE").replace("_", ""): value
    for name, value in ffi.typeof("VkStructureType").relements.items()
}
_ERRORS: dict[int, tuple[type[DeviceError], str]] = {
    vk.VK_ERROR_OUT_OF_HOST_MEMORY: (OutOfMemoryError, "the host is out of memory"),
    vk.VK_ERROR_OUT_OF_DEVICE_MEMORY: (OutOfMemoryError, "the device is out of memory"),
    vk.VK_ERROR_MEMORY_MAP_FAILED: (OutOfMemoryError, "the host is out of address space"),
    vk.VK_ERROR_TOO_MANY_OBJECTS: (OutOfMemoryError, "the driver allows no more allocations"),
    vk.VK_ERROR_DEVICE_LOST: (
        DeviceLostError,
        "the device was lost, as happens when a kernel runs too long or faults; open a new Device",
    ),
}


def check(result: int, action: str) -> None:
    if result < 0:
        kind, cause = _ERRORS.get(result, (DeviceError, "the driver refused"))
        raise kind(f"cannot {action}: {cause} ({ffi.string(ffi.cast('VkResult', result))})")


def holding(pointer: Handle, kept: object) -> Handle:
    """The same pointer, which now keeps `kept` alive."""
    return ffi.gc(pointer, lambda _: kept)


@cache
def structure_type(name: str) -> int:
    return int(_STRUCTURE_TYPES[name.removeprefix("Vk").upper()])


def struct(name: str, **fields: Any) -> Handle:
    """A pointer to a new struct with its `sType` set. A nested struct is given as a dict."""
    return holding(ffi.new(f"{name}*", {"sType": structure_type(name), **fields}), fields)


def array(name: str, items: Sequence[Any]) -> Handle:
    """A pointer to the first of the items."""
    made = ffi.new(f"{name}[]", items)
    return holding(made + 0, (made, items)) if items else NULL


def c_string(text: str) -> Handle:
    return ffi.new("char[]", text.encode())


def text_of(characters: Handle) -> str:
    return str(ffi.string(characters).decode(errors="replace"))


def chain(structs: Sequence[Handle]) -> Handle:
    """Links the structs through `pNext`, and returns the first."""
    following = NULL
    for item in reversed(structs):
        item.pNext, following = following, item
    return holding(following, structs)


def create(kind: str, device: Handle, **fields: Any) -> Handle:
    """Calls `vkCreate<kind>` with a `Vk<kind>CreateInfo` of these fields."""
    made = ffi.new(f"Vk{kind}*")
    info = struct(f"Vk{kind}CreateInfo", **fields)
    check(getattr(vk, f"vkCreate{kind}")(device, info, NULL, made), f"create a Vk{kind}")
    return made[0]


def listed(function: Callable[..., int | None], name: str, *arguments: Any) -> list[Any]:
    """Runs Vulkan's two-call idiom: ask how many, then fetch them."""
    count = ffi.new("uint32_t*")
    check(function(*arguments, count, NULL) or 0, f"list each {name}")
    items = [ffi.new(f"{name}[]", count[0])]
    if name.removeprefix("Vk").upper() in _STRUCTURE_TYPES:
        for item in items[0]:
            item.sType = structure_type(name)
    check(function(*arguments, count, items[0]) or 0, f"list each {name}")
    return [holding(items[0] + index, items) for index in range(count[0])]


def instance_function(instance: Handle, name: str) -> Any:
    return ffi.cast(f"PFN_{name}", vk.vkGetInstanceProcAddr(instance, name.encode()))


def device_function(device: Handle, name: str) -> Any:
    """Straight from the driver, by its KHR name if that extension is enabled.

    That name goes first, as a device may answer to the core name of a version that it does not have.
    """
    find = vk.vkGetDeviceProcAddr
    found = find(device, f"{name}KHR".encode()) or find(device, name.encode())
    return ffi.cast(f"PFN_{name}", found)
