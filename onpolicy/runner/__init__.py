"""Training: rollouts, the loop, run folders and loggers."""
