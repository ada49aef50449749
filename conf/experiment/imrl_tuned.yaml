# @package _global_
# The paper's agents, observations and weights, with a learner that wastes less of its life.
defaults:
  - override /runner: tabular

algo:
  exploration_decay: 1.002
  initial_q: 1.0
  alpha: 1.0
  backup: expected
  backups: 20
  threshold: 1e-3
