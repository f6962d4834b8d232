var<private> counter: i32;
var<private> cells: array<vec2i, 4>;

fn next() -> i32 {
  counter++;
  return counter;
}

fn order(a: bool) -> bool {
  cells[next()][next()] = next();
  cells[next()].y += next();
  counter = counter - next();
  return (a && next() > 0) || cells[1].x == 2;
}
