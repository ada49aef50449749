# @package _global_
# Ends the tragedy of the commons. With reward=selfish, the same learners show the tragedy.
defaults:
  - override /arch: entropy
  - override /algo: ippo
  - override /reward: spare_scarce

total_steps: 400_000
threads: 1
env:
  substrate: commons_harvest__open
  num_envs: 16
algo:
  rollout_length: 64
  minibatches: 4
  gae_lambda: 0.9
