"""Runs SPIR-V on Vulkan: devices, memory, pipelines and submissions. It knows nothing of the compiler.

`errors`, `info`, `requirements` and `commands` are plain Python. Importing any other module loads Vulkan.
"""
