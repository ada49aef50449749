# @package _global_
# The paper's observations and signals, with a learner that wastes less of its life exploring.
defaults:
  - override /runner: tabular

algo:
  exploration_decay: 1.001
  initial_q: 2.0
  alpha: 1.0
  backup: expected
  backups: 20
  threshold: 1e-3
env:
  scenarios:
    single_food:
      weights: [0.25, 0.0, 0.75]  # With the paper's, a few pairs block each other for life.
    stronger_agent:
      weights: [0.25, 0.0, 0.75]
