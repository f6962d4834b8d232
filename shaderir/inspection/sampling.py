"""Which textures an entry point samples with which samplers.

A host needs to know: a texture that meets a filtering sampler must have a format that can be filtered.
"""

from shaderir import ir
from shaderir.core.types import Sampler, Texture
from shaderir.ir.texture_calls import source_of
from shaderir.ir.usage import callees_first

Pair = tuple[ir.Value, ir.Value]


def sampled_pairs(entry_point: ir.Function) -> list[Pair]:
    """The variables of each texture and sampler that meet in one call, in the order of first use."""
    # Within a function, either half of a pair may be a parameter, which its callers replace.
    pairs: dict[ir.Function, dict[Pair, None]] = {}
    for function in callees_first([entry_point]):
        found = pairs[function] = {}
        for inst in function.walk():
            if isinstance(inst, ir.Call):
                given: dict[ir.Value, ir.Value] = dict(
                    zip(inst.callee.parameters, inst.arguments, strict=True)
                )
                for pair in pairs[inst.callee]:
                    texture, sampler = (source_of(given.get(half, half)) for half in pair)
                    found[texture, sampler] = None
            elif isinstance(inst, ir.Builtin):
                handles = [
                    source_of(one) for one in inst.arguments if isinstance(one.type, Texture | Sampler)
                ]
                if len(handles) == 2:
                    found[handles[0], handles[1]] = None
    return list(pairs[entry_point])
