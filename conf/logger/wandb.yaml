# A null leaves the choice to wandb's own settings and WANDB_* variables.
name: wandb
project: ${oc.env:WANDB_PROJECT,onpolicy}
entity: null
mode: null    # online, offline
group: null   # null: one group for each configuration, holding its seeds
