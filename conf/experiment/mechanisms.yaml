# @package _global_
# The learner with which docs/social.md compares social rewards and methods.
defaults:
  - override /arch: entropy
  - override /algo: ippo
  - override /budget: long

total_steps: 1_200_000
evaluation:
  episodes: 64
env:
  substrate: commons_harvest__open
  num_envs: 64
algo:
  centralized: false  # under every `algo`
