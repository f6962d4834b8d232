"""Runs SPIR-V on Vulkan: devices, memory, pipelines and submissions. It knows nothing of the compiler.

`errors`, `info`, `requirements`, `regions` and `commands` are plain Python. The other modules load Vulkan.
"""
