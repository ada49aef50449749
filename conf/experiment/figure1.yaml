# @package _global_
# The budget of Figure 1: the default networks, and one pass over each rollout.
total_steps: 512_000
videos: 0
env:
  num_envs: 16
algo:
  epochs: 1
