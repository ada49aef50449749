runner: deep
logger:
  name: tensorboard
seed: 4
threads: 1
run_dir: runs/collaborative_cooking__crowded/entropy-ippo-cooking-partner-5b579805/seed4
env:
  substrate: collaborative_cooking__crowded
  roles: null
  frame_cap: null
  num_envs: 128
  backend: auto
  workers: auto
  worker_timeout: 120.0
  num_players: null
  map: null
  parameters: {}
  observations: scenario
  smoothed_rewards: null
encoder:
  tile_channels: 16
  channels: 32
  kernel: 3
  stride: 2
  max_side: 6
  tile_norm: true
  centre: true
  extras_last: true
  blind: false
  target: null
  options: {}
arch:
  name: entropy
  entropy_coef: 0.02
  cell: gru
  input_size: 64
  hidden_size: 96
  core: plain
algo:
  name: ippo
  policies: auto
  rollout_length: 32
  chunk_length: 4
  epochs: 1
  minibatches: 8
  gamma: 0.99
  gae_lambda: 0.9
  past_reward_baseline: false
  normalize_advantages: true
  clip: 0.2
  value_clip: 0.2
  huber_delta: 10.0
  value_norm: popart
  value_norm_decay: 0.95
  lr: 0.005
  critic_lr: 0.005
  adam_eps: 1.0e-05
  max_grad_norm: 10.0
  lr_schedule: linear
  entropy_schedule: constant
  centralized: auto
  agent_specific: true
  census: 256
  scale_by_agent: true
  noise_floor: 0.1
  optimizer: muon
  stagger: 2000
  target: null
  options: {}
total_steps: 1200000
device: auto
precision: auto
checkpoint_seconds: 60.0
warm_start: null
earlier_total_steps: []
evaluation:
  episodes: auto
  times: 0
  max_length: 10000
reward:
  name: cooking
  signals:
  - own
  - event
  - useful_item
  weights:
  - 1.0
  - 3.0
  - 1.0
  options:
    event:
    - filled_pot
    - took_soup
population:
  partner:
    seats:
    - 8
    policy: noop
    reward: null
    arch: null
past_copies: 10
exploration: false
bonus:
  weight: 10.0
  min_count: 5.0
  until: 0.6
kernels: auto
videos: 0
cuda:
  graphs: false
  pinned: false
  fused_adam: false
  overlap: false
  compile: false
