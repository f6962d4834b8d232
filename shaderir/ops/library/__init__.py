"""The built-in operators. Each is whole in one module, beside its kernel."""
