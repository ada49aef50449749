"""Tabular agents with social intrinsic rewards (Sequeira, Melo, Prada and Paiva 2011)."""
