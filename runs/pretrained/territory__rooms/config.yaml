runner: deep
logger:
  name: tensorboard
seed: 0
threads: 1
run_dir: runs/territory__rooms/entropy-ippo-ownership-3a3e5a64/seed0
env:
  substrate: territory__rooms
  roles: null
  frame_cap: 48
  num_envs: 16
  backend: auto
  workers: auto
  worker_timeout: 120.0
  num_players: null
  map: null
  parameters: {}
encoder:
  tile_channels: 16
  channels: 32
  kernel: 3
  stride: 2
  max_side: 6
arch:
  name: entropy
  entropy_coef: 0.03
  cell: gru
  input_size: 128
  hidden_size: 48
  core: plain
algo:
  name: ippo
  policies: shared
  rollout_length: 64
  chunk_length: 4
  epochs: 2
  minibatches: 4
  gamma: 0.98
  gae_lambda: 0.9
  past_reward_baseline: false
  normalize_advantages: true
  clip: 0.2
  value_clip: 0.2
  huber_delta: 10.0
  value_norm: popart
  value_norm_decay: 0.95
  lr: 0.002
  critic_lr: 0.002
  adam_eps: 1.0e-05
  max_grad_norm: 10.0
  lr_schedule: linear
  entropy_schedule: constant
total_steps: 400000
device: auto
precision: auto
checkpoint_seconds: 60.0
warm_start: null
reward:
  name: ownership
  signals:
  - own
  - settling
  - seizing
  - violence
  weights:
  - 0.0
  - 1.0
  - 0.01
  - 1.0
  options: {}
videos: 3
cuda:
  pinned: false
  fused_adam: false
  overlap: false
  compile: false
