"""The commands. Only this package touches Hydra."""
