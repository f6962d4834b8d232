"""Where ops/tensors.py still looks for what is now in `shaderir.host.strides`."""

from shaderir.host.strides import reshaped

__all__ = ["reshaped"]
