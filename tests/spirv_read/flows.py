"""Seeded GLSL functions that are all control flow: fall-through, early exits and loops in switches."""

import random


def program(seed, functions=6):
    """Invocation i leaves in `trace[i]` a hash of the path that it took through every function."""
    chance = random.Random(seed)
    bodies = [
        f"uint f{index}(uint x) {{ uint h = 1u, k = x; {_block(chance, 3, False, False)} return h + k; }}"
        for index in range(functions)
    ]
    calls = "".join(f"h = h * 31u + f{index}(i * 2654435761u >> 7);" for index in range(functions))
    return f"""
        layout(local_size_x = 64) in;
        layout(binding = 0) buffer Trace {{ uint trace[]; }};
        {chr(10).join(bodies)}
        void main() {{ uint i = gl_GlobalInvocationID.x, h = 0u; {calls} trace[i] = h; }}"""


def _test(chance):
    one = f"((x + h) >> {chance.randrange(12)} & 1u) == 0u"
    return chance.choice([one, one, f"({one} && (k += 3u) % 3u != 1u)", f"({one} || k++ % 5u == 2u)"])


def _block(chance, depth, in_loop, in_switch):
    statements = [_statement(chance, depth, in_loop, in_switch) for _ in range(chance.randint(1, 3))]
    exits = ["return h;", *["break;"] * 3 * (in_loop or in_switch), *["continue;"] * 2 * in_loop]
    if chance.random() < 0.5:
        statements.insert(
            chance.randrange(len(statements)), f"if ({_test(chance)}) {{ {chance.choice(exits)} }}"
        )
    return " ".join(statements) + (chance.choice(exits) if depth < 2 and chance.random() < 0.15 else "")


def _statement(chance, depth, in_loop, in_switch):
    kind = chance.choice(["step", "swap", "if", "else", "for", "do", "switch", "switch"][: 8 if depth else 2])
    counter = f"n{depth}"
    if kind == "step":
        return f"h = h * 33u + {chance.randrange(1, 999)}u + k;"
    if kind == "swap":
        return "{ uint t = h; h = k + 1u; k = t; }"
    if kind in ("for", "do"):
        body = _block(chance, depth - 1, True, False)
        if kind == "for":
            return f"for (uint {counter} = 0u; {counter} < (x & 3u); {counter}++, k ^= h) {{ {body} }}"
        return f"{{ uint {counter} = 0u; do {{ {body} }} while (++{counter} < 3u && {_test(chance)}); }}"
    if kind == "switch":
        labels = chance.sample(
            ["case 0u:", "case 1u:", "case 2u: case 4u:", "default:"], chance.randint(1, 4)
        )
        cases = [
            f"{label} {{ {_block(chance, depth - 1, in_loop, True)} }} {chance.choice(['break;', ''])}"
            for label in labels
        ]
        return f"switch ((x + h) % 5u) {{ {' '.join(cases)} }}"
    arms = [_block(chance, depth - 1, in_loop, in_switch) for _ in range(2 if kind == "else" else 1)]
    return f"if ({_test(chance)}) " + " else ".join(f"{{ {arm} }}" for arm in arms)
