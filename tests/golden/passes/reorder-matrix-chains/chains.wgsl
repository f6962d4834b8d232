// passes: reorder-matrix-chains
fn column(a: mat4x4f, b: mat4x4f, c: mat3x4f, v: vec3f) -> vec4f { return a * b * c * v; }
fn row(v: vec4f, a: mat4x4f, b: mat2x4f) -> vec2f { return v * (a * b); }
fn narrow_middle(a: mat2x4f, b: mat4x2f, c: mat4x4f) -> mat4x4f { return a * b * c; }
fn column_taken_as_row(a: mat2x2f, v: vec2f, b: mat2x2f) -> vec2f { return (a * v) * b; }
fn used_twice(a: mat2x2f, v: vec2f) -> vec2f { let square = a * a; return square * v + square[0]; }
