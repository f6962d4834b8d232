from tests.ir.mutants import mutant, survives


def test_text_that_verifies_never_crashes_a_back_end():
    assert sum(survives(mutant(seed)) for seed in range(100)) > 10
