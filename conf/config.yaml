defaults:
  - _self_
  - env: meltingpot
  - arch: rim
  - algo: mappo
  - logger: tensorboard
  - experiment: null
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

seed: 0
total_steps: 150_000      # env steps, rounded up to whole rollouts
device: auto              # auto, cpu, cuda
precision: auto           # auto, fp32, bf16
threads: auto             # torch's CPU threads during an update
run_dir: null             # null: a folder under runs/ that follows from the config
checkpoint_seconds: 60
warm_start: null          # a run folder or checkpoint whose weights start this run

# The same for all architectures.
encoder:
  tile_channels: 16       # first convolution: 8x8 pixels, stride 8
  channels: 32            # second convolution, over tiles
  kernel: 3
  stride: 2
  max_side: 6             # a larger feature map is average-pooled to this many positions a side

hydra:
  # Runs keep their own folders, so Hydra leaves none beside them.
  output_subdir: null
  run:
    dir: .
  sweep:
    dir: runs/.sweeps/${now:%Y-%m-%d_%H-%M-%S}
    subdir: .
  job:
    chdir: false
  help:
    template: |
      Trains MAPPO or IPPO on Melting Pot. The same command again continues the run.

        onpolicy-train [-m] KEY=VALUE...
        onpolicy-train arch=scoff env.substrate=clean_up total_steps=1e6
        onpolicy-train -m arch=baseline,rim seed=0,1,2

      Groups (group=option):

      $APP_CONFIG_GROUPS
      Keys (key=value):

      $CONFIG
      --hydra-help lists Hydra's own flags.
