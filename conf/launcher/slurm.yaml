# @package _global_
# With -m: a SLURM job array. A job that runs out of time is saved and queued again.
defaults:
  - override /hydra/launcher: submitit_slurm

hydra:
  launcher:
    name: onpolicy
    timeout_min: 720
    max_num_timeout: 20
    signal_delay_s: 300  # for the update in progress, and the checkpoint
    cpus_per_task: 2
    mem_gb: 8
