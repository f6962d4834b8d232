// Copyright line of the tile shader.
// SPDX-License-Identifier: MIT

/* Flags, and a /* nested */ comment. */
const BINNING = 0x1u;  // The first stage.
const FLATTEN = 0x4u;
const SCALE = 2;
const_assert BINNING != FLATTEN;

alias Colour = vec4<f32>;

/// What the host fills in.
struct Config {
  mask: u32,  // Of stages.
  @size(16) gain: f32,
}

override tile_count = 8u;  // May be set.

@group(0) @binding(0) var<uniform> config: Config;
@group(0) @binding(1) var<storage, read_write> colours: array<Colour, 16>;
@group(0) @binding(2) var<storage, read_write> counts: array<u32, 16>;
@group(0) @binding(3) var<storage> spare: u32;

/// Nothing calls this.
fn unused() {}  // Nor will.

// Brightens one channel.
@must_use
fn brighter(x: f32) -> f32 { return x * SCALE + .25; }

@compute @workgroup_size(tile_count)
fn main(@builtin(local_invocation_index) i: u32)
{
  _ = &spare;
  const LAST = 0xFu;  // Local, too.

  // Only these stages count.
  if (counts[i] & (BINNING | FLATTEN)) != 0u {
    counts[i] += 1u;  // Once more.
  }
  // Or else the last one.
  else if i == LAST { counts[LAST]--; }
  else {
    if config.mask == 0 { return; }
  }

  var sum: Colour = colours[i].bgra;
  let total = &sum;
  for (var k = 0u; k < tile_count; k += 1u) {
    let i = i + k;  // Shadows the parameter.
    *total += Colour(
      colours[i].r * SCALE + 1e-3,  // red
      brighter(colours[i].g),       /* green */
      0., 1.,
    );
  }

  {
    let bits = counts[i];
    switch bits {
      case BINNING, FLATTEN: { counts[bits] = 0xffu; break; }
      default: {
        // Nothing to do.
      }
    }
  }
  {
    var bits = counts[i];
    loop {
      if bits == 0u { break; }
      sum.a = sum.a * config.gain + SCALE;
      continuing {
        bits >>= counts[bits] | 1u;
      }
    }
  }
  colours[i] = sum;
  // The end.
}
