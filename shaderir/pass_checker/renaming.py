"""Recognises a module's bindings and entry points after passes have renamed or renumbered them."""

from shaderir import ir
from shaderir.host.bindings import Binding
from shaderir.ir.interface import bindings_by_variable, earlier_bindings


class Renaming:
    def __init__(self, module: ir.Module) -> None:
        self._bindings = bindings_by_variable(module)
        # By its present name, what each binding was in the module that was given, or when a pass added it.
        self.first = {binding.name: binding for binding in self._bindings.values()}
        self._entries = {entry.name: entry for entry in module.entry_points}

    def entry_point(self, first_name: str, module: ir.Module) -> ir.Function | None:
        """The entry point that had this name in the module that was given."""
        known = self._entries[first_name]
        present = [entry for entry in module.entry_points if entry is known]
        present += [entry for entry in module.entry_points if entry.name == known.name]
        if not present:
            return None
        self._entries[first_name] = present[0]
        return present[0]

    def follow(self, module: ir.Module) -> list[str]:
        """Takes in what a pass has done to the bindings, and describes what the host must know of it."""
        bindings = bindings_by_variable(module)
        earlier = earlier_bindings(self._bindings, bindings)
        changes, first = [], {}
        for binding in bindings.values():
            before = earlier.get(binding.name)
            first[binding.name] = self.first[before.name] if before else binding
            if before is None:
                changes.append(f"adds '{binding.name}' at {place_in_words(binding)}")
            elif place_in_words(before) != place_in_words(binding):
                changes.append(f"moves '{binding.name}' to {place_in_words(binding)}")
        self._bindings, self.first = bindings, first
        return changes


def place_in_words(binding: Binding) -> str:
    if binding.group is None:
        return "the immediate data"
    return f"@group({binding.group}) @binding({binding.binding})"
