defaults:
  - override /arch: leaky
  - override /reward: pacifist

total_steps: 50_000
env:
  substrate: commons_harvest__open
