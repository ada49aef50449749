# @package _global_
# Learns to cook beside a partner who stands still, as the bot in each kitchen's scenario 2 does.
defaults:
  - override /arch: entropy
  - override /algo: ippo
  - override /reward: cooking

total_steps: 1_000_000
threads: 1
env:
  substrate: collaborative_cooking__cramped
  num_envs: 128
population:
  partner:
    seats: [1]  # The bot has the last seat. Each seat has a colour, on which a policy can depend.
    policy: noop
arch:
  entropy_coef: 0.02
algo:
  gamma: 0.99
  gae_lambda: 0.9
  lr: 5e-3
