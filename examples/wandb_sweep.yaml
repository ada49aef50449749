# wandb sweep examples/wandb_sweep.yaml, then wandb agent with the id that it prints.
method: grid
metric:
  name: per_capita_return
  goal: maximize
parameters:
  algo.lr:
    values: [0.0003, 0.001]
  seed:
    values: [0, 1]
command:
  - onpolicy-train
  - logger=wandb
  - ${args_no_hyphens}
