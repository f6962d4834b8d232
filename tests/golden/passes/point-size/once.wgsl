// passes: point-size, point-size
@vertex
fn vs() -> @builtin(position) vec4f {
  return vec4f(1);
}

@fragment
fn fs() {}
