// passes: dynamic-indexing
const table = array(1.0, 2.0, 4.0);

fn pick(m: mat2x2f, i: u32) -> f32 {
  let doubled = m * 2;
  return m[i][0] + m[1][i] + doubled[i][i] + doubled[i].x + table[i] + table[i + 1];
}
