"""Names, types, overloads and const-expressions: the AST to the typed tree."""
