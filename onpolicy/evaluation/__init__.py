"""Scores agents as Melting Pot does, and shows what they do."""
