# @package _global_
# With -m: as many jobs at a time as there are cores.
defaults:
  - override /hydra/launcher: joblib

hydra:
  launcher:
    n_jobs: -1
    batch_size: 1
