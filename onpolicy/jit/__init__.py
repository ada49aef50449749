"""What our numba code stands on: structs, a few intrinsics, and a cache that can be trusted."""
