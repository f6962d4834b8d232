import copy
import inspect
import pickle
from dataclasses import FrozenInstanceError, dataclass, replace

import pytest

from shaderir.ir.types import F32, U32, Array, Texture, TextureKind, Type, Vector


def test_equal_types_are_one_object_however_they_are_made():
    made = Array(Vector(F32, 3), 4)
    others = [
        Array(count=4, element=Vector(F32, size=3)),
        replace(Array(U32, 4), element=made.element),
        pickle.loads(pickle.dumps(made)),
        copy.deepcopy(made),
    ]
    assert all(other is made for other in others)
    assert Texture(kind=TextureKind.SAMPLED, dimension="2d") is Texture(TextureKind.SAMPLED, "2d")
    with pytest.raises(FrozenInstanceError):
        made.count = 5


def test_a_constructor_shows_its_fields():
    assert list(inspect.signature(Vector).parameters) == ["element", "size"]


def test_a_users_subclass_is_interned_too():
    @dataclass(frozen=True, eq=False)
    class Tagged(Type):
        tag: str

    assert Tagged("a") is Tagged(tag="a") is not Tagged("b")
    assert Tagged("a").tag == "a"
