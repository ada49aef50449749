"""Faster CPU versions of a few of torch's operations, for the small shapes that our networks have.

Each file offers a function that takes the same tensors on any device, and calls torch elsewhere.
"""
