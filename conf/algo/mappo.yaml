name: mappo                # the critic sees WORLD.RGB
policies: shared           # shared, per_role, per_agent
rollout_length: 64
chunk_length: 8            # steps that gradients flow back through
epochs: 2
minibatches: 4
gamma: 0.99
gae_lambda: 0.98
normalize_advantages: true
clip: 0.2
value_clip: 0.2            # in normalised units; null: no clipping
huber_delta: 10.0
value_norm: popart         # popart, plain, none
value_norm_decay: 0.95     # of the running statistics, per update
lr: 5.0e-4
critic_lr: ${.lr}
adam_eps: 1.0e-5
max_grad_norm: 10.0
lr_schedule: constant      # constant, or linear or cosine down to zero
entropy_schedule: constant
