"""Stateless random numbers: each is a hash of its purpose, so adding one draw never changes another."""

from hashlib import blake2b


def draw_seeded_random(seed: int, *purpose: str | int) -> float:
    """Return a number in [0, 1) that depends only on `seed` and `purpose`.

    >>> first = draw_seeded_random(0, "preempt", "map-1")
    >>> first == draw_seeded_random(0, "preempt", "map-1") != draw_seeded_random(0, "preempt", "map-2")
    True
    """
    digest = blake2b(ascii((seed, *purpose)).encode(), digest_size=6).digest()
    return int.from_bytes(digest) / 2**48
