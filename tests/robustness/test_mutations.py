import pytest

from tests.robustness.mutations import SAMPLES, is_valid, mutant


def test_the_samples_are_valid():
    assert all(map(is_valid, SAMPLES))


@pytest.mark.parametrize("first", range(0, 600, 100))
def test_a_mutant_is_valid_or_gets_a_compile_error(first):
    outcomes = {is_valid(mutant(seed)) for seed in range(first, first + 100)}
    assert outcomes == {True, False}
