"""Plans: tensors, dispatches and memory. Nothing here touches a device."""
