"""Passes that avoid the faults of particular drivers. `vk_runtime.driver_faults` says which needs which."""
