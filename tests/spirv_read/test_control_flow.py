import sys

import numpy as np
import pytest

import shaderir
from shaderir import CompileError
from shaderir.ir.nesting import depth_through_calls
from tests.spirv_read import flows
from tests.spirv_read.support import (
    assembly,
    assert_all,
    every_way,
    glsl,
    read_word,
    results,
    through_the_ir,
    write_word,
)


@pytest.mark.parametrize("seed", [1, 3, 4])
def test_generated_control_flow_takes_the_drivers_path(seed, device):
    kernels = every_way(glsl(flows.program(seed, functions=2)), device)
    found = results(kernels, "trace", trace=np.zeros(64, np.uint32))
    assert len(set(found["as it is"])) > 8
    assert_all(found)


def outputs(device, body, inputs, declarations=""):
    """The first word of the output for each input, on which all ways must agree."""
    kernels = through_the_ir(assembly(read_word("x", 0) + body, declarations), device)
    words = []
    for number in inputs:
        found = results(kernels, "output", input=np.uint32([number]), output=np.uint32([99]))
        assert_all(found)
        words.append(int(found["device"][0]))
    return words


def test_phis_are_assigned_together_and_outlive_their_loop(device):
    body = f"""
        OpBranch %head
        %head = OpLabel
        %a = OpPhi %uint %u1 %entry %b %head
        %b = OpPhi %uint %u2 %entry %a %head
        %i = OpPhi %uint %u0 %entry %next %head
        %next = OpIAdd %uint %i %u1
        %again = OpULessThan %bool %i %x
        OpLoopMerge %end %head None
        OpBranchConditional %again %head %end
        %end = OpLabel
        %tens = OpIMul %uint %a %u10
        %both = OpIAdd %uint %tens %b
        {write_word(0, "both")}
        OpReturn"""
    assert outputs(device, body, range(3)) == [12, 21, 12]


def test_a_branch_may_leave_two_selections_and_arms_may_meet_before_their_merge(device):
    body = f"""
        %odd = OpBitwiseAnd %uint %x %u1
        %is_odd = OpIEqual %bool %odd %u1
        %is_small = OpULessThan %bool %x %u2
        OpSelectionMerge %end None
        OpBranchConditional %is_odd %left %right
        %left = OpLabel
        OpSelectionMerge %inner None
        OpBranchConditional %is_small %end %inner
        %inner = OpLabel
        OpBranch %meeting
        %right = OpLabel
        OpBranch %meeting
        %meeting = OpLabel
        %side = OpPhi %uint %u10 %inner %u20 %right
        %sum = OpIAdd %uint %side %x
        OpBranch %end
        %end = OpLabel
        %result = OpPhi %uint %u7 %left %sum %meeting
        {write_word(0, "result")}
        OpReturn"""
    assert outputs(device, body, range(4)) == [20, 7, 22, 13]


def test_undefined_values_unreachable_blocks_and_a_pointer_from_an_inner_block(device):
    body = """
        %fits = OpULessThan %bool %x %u5
        OpSelectionMerge %end None
        OpBranchConditional %fits %yes %no
        %yes = OpLabel
        %index = OpIMul %uint %x %u0
        %place = OpAccessChain %to_word %out %u0 %index
        OpBranch %end
        %no = OpLabel
        OpUnreachable
        %dead = OpLabel
        OpBranch %end
        %end = OpLabel
        %value = OpPhi %uint %x %yes %nothing %dead
        OpStore %place %value
        OpReturn"""
    assert outputs(device, body, [3], "%nothing = OpUndef %uint") == [3]


def test_wide_and_negative_switch_literals(device):
    source = """
        layout(local_size_x = 4) in;
        layout(binding = 0) buffer Data { int data[]; };
        void main() {
            uint i = gl_LocalInvocationIndex;
            switch (data[i]) { case -1: data[i] = 10; break; case -2147483648: data[i] = 20; break; }
        }"""
    data = np.int32([-1, -(2**31), 1, 0])
    assert_all(results(every_way(glsl(source), device), "data", data=data), [10, 20, 1, 0])
    body = f"""
        %wide = OpSConvert %long %x
        OpSelectionMerge %end None
        OpSwitch %wide %end -2 %hit 4294967294 %end
        %hit = OpLabel
        {write_word(0, "u1")}
        OpBranch %end
        %end = OpLabel
        OpReturn"""
    spirv = assembly(read_word("x", 0) + body, "%long = OpTypeInt 64 1", capabilities="OpCapability Int64")
    found = results(
        through_the_ir(spirv, device), "output", input=np.uint32([2**32 - 2]), output=np.uint32([0])
    )
    assert_all(found, [1])


def nested_ifs(depth):
    heads = "".join(
        f"OpSelectionMerge %end{level} None\n"
        f"OpBranchConditional %yes %in{level} %end{level}\n%in{level} = OpLabel\n"
        for level in range(depth)
    )
    tails = "".join(f"OpBranch %end{level}\n%end{level} = OpLabel\n" for level in reversed(range(depth)))
    return assembly(f"{heads}{write_word(0, 'u1')}{tails}OpReturn", "%yes = OpConstantTrue %bool")


def test_deep_nesting_is_read_up_to_spirvs_own_limit():
    limit = sys.getrecursionlimit()
    module = shaderir.from_spirv(nested_ifs(1023))
    assert sum(isinstance(inst, shaderir.ir.If) for inst in module.walk()) == 1023
    assert sys.getrecursionlimit() == limit
    with pytest.raises(CompileError, match="OpBranchConditional: control flow nests more than 1023 deep"):
        shaderir.from_spirv(nested_ifs(1024))


def test_long_runs_of_exits_and_fall_throughs_do_not_nest():
    exits = "".join(f"if (h == {n}u) break; h += 7u;" for n in range(100))
    cases = "".join(f"case {n}u: h += {n}u;" for n in range(100))
    source = f"""
        layout(binding = 0) buffer Data {{ uint h; }} data;
        void main() {{
            uint h = data.h;
            do {{ {exits} }} while (false);
            switch (h) {{ {cases} }}
            data.h = h;
        }}"""
    module = shaderir.from_spirv(glsl(source))
    assert depth_through_calls(module.entry_points[0]) == 3


@pytest.mark.parametrize(
    "body",
    [
        "OpBranch %a\n%a = OpLabel\nOpBranch %a",  # A loop without OpLoopMerge.
        "OpBranchConditional %yes %a %b\n%a = OpLabel\nOpBranch %b\n%b = OpLabel\nOpBranch %a",
    ],
)
def test_unstructured_control_flow_is_refused(body):
    with pytest.raises(CompileError, match=r"OpBranch: the branch to %\d+ does not follow SPIR-V's rules"):
        shaderir.from_spirv(assembly(body, "%yes = OpConstantTrue %bool"))
