"""Keeps what the host is told about a shader true while a user's passes move and add bindings."""

from collections.abc import Callable
from dataclasses import replace

from shaderir import ir
from shaderir.host.bindings import Binding, Interface
from shaderir.ir.interface import bindings_by_variable, earlier_bindings
from shaderir.transforms.registry import is_built_in


class InterfaceKeeper:
    """Give it to `run` as `after_each`, and then ask it for each interface that was read before.

    A binding keeps the name and the type that it has in the source, as those are what the host goes by.
    """

    def __init__(self, module: ir.Module, then: Callable[[str, ir.Module], None] | None = None) -> None:
        self._then = then
        self._bindings = bindings_by_variable(module)
        self._host_names = {binding.name: binding.name for binding in self._bindings.values()}
        self._moved: dict[str, Binding] = {}  # By host name: the binding where it is now.
        self._added: list[Binding] = []

    def __call__(self, pass_name: str, module: ir.Module) -> None:
        bindings = bindings_by_variable(module)
        earlier = earlier_bindings(self._bindings, bindings)
        host_names = {}
        for binding in bindings.values():
            before = earlier.get(binding.name)
            host_names[binding.name] = self._host_names[before.name] if before else binding.name
            # The runtime itself supplies what built-in passes add.
            if not is_built_in(pass_name):
                self._moved[host_names[binding.name]] = binding
                if before is None:
                    self._added.append(binding)
        self._bindings, self._host_names = bindings, host_names
        if self._then:
            self._then(pass_name, module)

    def updated(self, interface: Interface) -> Interface:
        bindings = []
        for binding in (*interface.bindings, *self._added):
            now = self._moved.get(binding.name, binding)
            bindings.append(
                replace(binding, group=now.group, binding=now.binding, space=now.space, access=now.access)
            )
        unused = interface.unused_bindings - {binding.name for binding in self._added}
        return replace(interface, bindings=tuple(bindings), unused_bindings=unused)
