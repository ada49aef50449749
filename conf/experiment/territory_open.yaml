# @package _global_
# Scores well on the scenarios of territory__open, without meeting any of them.
defaults:
  - territory_best
  - _self_

total_steps: 300_000
env:
  substrate: territory__open
  num_envs: 32
  frame_cap: 128  # The walls are further from the players than in the rooms.
algo:
  rollout_length: 32
  epochs: 1
  lr: 4e-3
