# @package _global_
# The foraging paper (Sequeira et al. 2011): tabular agents with social intrinsic rewards.
defaults:
  - override /runner: tabular
