import numpy as np
import pytest

import shaderir


@pytest.mark.parametrize(
    ("statement", "expected"),
    [
        ("v.zx = vec2(7, 8);", [8, 2, 7, 4]),
        ("v.xy = v.yx;", [2, 1, 3, 4]),
        ("v.yzwx = vec4(5, 6, 7, 8);", [8, 5, 6, 7]),
        ("v.wzy.zx *= vec2(10, 100);", [1, 20, 3, 400]),
        ("v.wy.x = 9;", [1, 2, 3, 9]),
        ("v.zyx[v.x + 1] += 10;", [11, 2, 3, 4]),
        ("v.xy += bump();", [11, 12, 3, 5]),
        ("var a = array(v, v); a[bump() - 10].xy += vec2(1); v = a[0] + v.w;", [7, 8, 8, 9]),
    ],
)
def test_only_the_named_components_change(statement, expected):
    source = f"""
        @group(0) @binding(0) var<storage, read_write> v: vec4i;
        fn bump() -> i32 {{ v.x += 100; v.w++; return 10; }}
        @compute @workgroup_size(1) fn main() {{ {statement} }}"""
    v = np.array([1, 2, 3, 4], np.int32)
    shaderir.Interpreter().kernel(source).dispatch((1, 1, 1), v=v)
    assert v.tolist() == expected
