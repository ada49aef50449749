"""Faster CPU versions of a few of torch's operations, for the small shapes that our networks have.

Their public functions take the same tensors on any device, and call torch where no kernel suits.
"""
