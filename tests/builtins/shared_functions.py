"""References for the builtins through which invocations meet, written from the specification alone."""

import operator
from functools import reduce

ATOMICS = {
    "atomicAdd": operator.add,
    "atomicSub": operator.sub,
    "atomicMax": max,
    "atomicMin": min,
    "atomicAnd": operator.and_,
    "atomicOr": operator.or_,
    "atomicXor": operator.xor,
    "atomicExchange": lambda old, new: new,
}


def folded(function, among=lambda other, lane: True, *identity):
    return lambda values, lane: reduce(function, [x for i, x in values.items() if among(i, lane)], *identity)


def read(source):
    return lambda values, lane: values.get(source(lane))


# A call on `v`, and its result for a lane, given the active lanes' values. None is indeterminate.
ON_NUMBERS = {
    "subgroupAdd(v)": folded(operator.add),
    "subgroupExclusiveAdd(v)": folded(operator.add, operator.lt, 0),
    "subgroupInclusiveAdd(v)": folded(operator.add, operator.le),
    "subgroupMul(v)": folded(operator.mul),
    "subgroupExclusiveMul(v)": folded(operator.mul, operator.lt, 1),
    "subgroupInclusiveMul(v)": folded(operator.mul, operator.le),
    "subgroupMax(v)": folded(max),
    "subgroupMin(v)": folded(min),
    "subgroupBroadcastFirst(v)": lambda values, lane: values[min(values)],
    "subgroupBroadcast(v, 2u)": read(lambda lane: 2),
    "subgroupBroadcast(v, 3i)": read(lambda lane: 3),
    "subgroupShuffle(v, lane * 3 % 4)": read(lambda lane: lane * 3 % 4),
    "subgroupShuffle(v, i32(lane / 2))": read(lambda lane: lane // 2),
    "subgroupShuffleUp(v, 1)": read(lambda lane: lane - 1),
    "subgroupShuffleDown(v, 2)": read(lambda lane: lane + 2),
    "subgroupShuffleXor(v, 3)": read(lambda lane: lane ^ 3),
    "quadBroadcast(v, 1i)": read(lambda lane: lane // 4 * 4 + 1),
    "quadBroadcast(v, 3u)": read(lambda lane: lane // 4 * 4 + 3),
    "quadSwapX(v)": read(lambda lane: lane ^ 1),
    "quadSwapY(v)": read(lambda lane: lane ^ 2),
    "quadSwapDiagonal(v)": read(lambda lane: lane ^ 3),
}
ON_INTEGERS = {
    "subgroupAnd(v)": folded(operator.and_),
    "subgroupOr(v)": folded(operator.or_),
    "subgroupXor(v)": folded(operator.xor),
}
VOTES = {
    "subgroupAll(v)": lambda values, lane: all(values.values()),
    "subgroupAny(v)": lambda values, lane: any(values.values()),
    "subgroupElect()": lambda values, lane: lane == min(values),
    **{
        f"subgroupBallot(v)[{word}]": lambda values, lane, word=word: (
            sum(x << i for i, x in values.items()) >> 32 * word & 2**32 - 1
        )
        for word in range(4)
    },
}
