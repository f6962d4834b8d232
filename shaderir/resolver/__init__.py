"""Names, types, overloads and const-expressions: the AST to the typed tree."""

from shaderir.resolver.module import resolve

__all__ = ["resolve"]
