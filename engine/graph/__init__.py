"""A dependency graph that tracks what each computation reads, and recomputes only what is stale.

It is generic: the request that nodes read from and the effects that they emit are opaque to it.
"""
