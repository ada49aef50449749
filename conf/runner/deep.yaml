# @package _global_
defaults:
  - /budget: quick  # It comes first, so that a file of your own can override what it sets.
  - /env: meltingpot
  - /arch: rim
  - /algo: mappo
  - /reward: selfish
  - _self_

runner: deep
device: auto              # auto, cpu, cuda
precision: auto           # auto, fp32, bf16
kernels: auto             # auto, or off for plain torch everywhere
checkpoint_seconds: 60
videos: 3                 # clips of one env, evenly spaced through the run
warm_start: null          # a run folder or checkpoint whose weights start this run

# Kinds of agent, as in +population.cleaner.seats=3 +population.cleaner.reward=collective.
population: {}            # each has `seats`, and a `reward` and an `arch`, or else a frozen `policy`
past_copies: 10           # copies of the learners that policy=past gathers, evenly through the run

# Scores on fresh episodes. They do not affect training.
evaluation:
  episodes: auto          # for the final score; auto: 16 to 256, by the run's length; 0: none
  times: auto             # smaller evaluations along the run, whose weights are kept; auto: 1 to 9
  max_length: 10_000      # a PettingZoo episode that reaches this is taken to be endless

exploration: false        # adds a fading bonus for rare events
bonus:
  weight: 10.0            # what each kind of event pays an agent in all, in 1,000 steps
  min_count: 5.0          # an event that is rarer than this, in 1,000 steps, pays no more
  until: 0.6              # the share of the run after which the bonus has faded out

# These have had only a short trial; see docs/gpu.md. experiment=gpu turns most of them on.
cuda:
  graphs: false           # CUDA graphs; auto: unless the run has classes or hooks of your own
  pinned: false           # envs write into pinned memory, which is copied without waiting
  fused_adam: false
  overlap: false          # the GPU runs the critic while the envs step
  compile: false          # torch.compile for the encoders and the cores' steps

# The same for all architectures.
encoder:
  tile_channels: 16       # first convolution: 8x8 pixels, stride 8
  channels: 32            # second convolution, over tiles
  kernel: 3
  stride: 2
  max_side: 6             # a larger feature map is average-pooled to this many positions a side
  tile_norm: true         # layer-normalises each tile's features; false: a ReLU
  centre: true            # subtracts the features' mean over positions
  extras_last: true       # adds other observations after that; false: before the last ReLU
  blind: false            # the control: policies get a blank view
  target: null            # an encoder of your own, as module.Class
  options: {}             # keyword arguments for it
