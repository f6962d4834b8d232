// passes: transposed-products
fn both(a: mat4x4f, b: mat4x2f) -> mat2x4f { return transpose(a) * transpose(b); }
fn chain(a: mat2x2f, b: mat2x2f, c: mat2x3f) -> mat3x2f { return transpose(a) * transpose(b) * transpose(c); }
fn one(a: mat4x4f, b: mat2x4f) -> mat2x4f { return transpose(a) * b; }
