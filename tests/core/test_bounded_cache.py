from shaderir.core.bounded_cache import BoundedCache


def test_a_full_cache_drops_the_entry_that_went_unused_the_longest():
    cache = BoundedCache(2)
    cache.put("a", 1)
    cache.put("b", 2)
    assert cache.get("a") == 1
    cache.put("c", 3)
    assert (cache.get("b"), cache.values()) == (None, [1, 3])


def test_a_value_is_made_once():
    cache, made = BoundedCache(2), iter([0, 1])
    assert [cache.get_or_make("a", lambda: next(made)) for _ in range(2)] == [0, 0]
