env:
  substrate: collaborative_cooking__cramped
  roles: null
  frame_cap: 25
  num_envs: 2
  backend: auto
  workers: 0
encoder:
  tile_channels: 2
  channels: 2
  kernel: 3
  stride: 2
  max_side: 6
arch:
  name: rim
  entropy_coef: 0.002
  cell: gru
  input_size: 2
  hidden_size: 2
  fourier_bands: 1
  heads: 2
  key_size: 2
  core: rim
  units: 6
  top_k: 4
algo:
  name: mappo
  policies: shared
  rollout_length: 16
  chunk_length: 4
  epochs: 2
  minibatches: 2
  gamma: 0.99
  gae_lambda: 1.0
  past_reward_baseline: true
  normalize_advantages: true
  clip: 0.2
  value_clip: 0.2
  huber_delta: 10.0
  value_norm: popart
  value_norm_decay: 0.95
  lr: 0.001
  critic_lr: 0.001
  adam_eps: 1.0e-05
  max_grad_norm: 10.0
  lr_schedule: linear
  entropy_schedule: constant
logger:
  name: tensorboard
seed: 0
total_steps: 128
device: cpu
precision: fp32
threads: 1
run_dir: runs/collaborative_cooking__cramped/rim-mappo-d64c56b9/seed0
checkpoint_seconds: 0.0
warm_start: null
