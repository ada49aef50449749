"""Melting Pot on DeepMind's own engine, dmlab2d."""
