# @package _global_
# A few minutes on two cores. A short run can only learn from consequences that come soon.
total_steps: 400_000       # env steps, rounded up to whole rollouts
env:
  num_envs: 64
algo:
  rollout_length: 32       # steps of each env between updates
  chunk_length: 4          # steps that gradients flow back through
  epochs: 1
  minibatches: 8
  gamma: 0.98
  gae_lambda: 0.85
  lr: 5.0e-3
