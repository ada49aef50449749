"""A port of Melting Pot's engine to numba. For the same seed and actions, it gives the same."""
