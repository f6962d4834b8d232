"""What every stage shares: types, layout, constants, builtins, diagnostics and reflection."""
