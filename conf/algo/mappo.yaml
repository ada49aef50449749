name: mappo                # the critic sees WORLD.RGB
policies: shared           # shared, per_role, per_agent
rollout_length: 128
chunk_length: 8            # steps that gradients flow back through
epochs: 2
minibatches: 8
# A short run gives the critic few episodes, and its errors then outweigh delayed rewards. These
# two lean on it little. For millions of steps, the usual values are 0.99 and 0.95.
gamma: 0.97
gae_lambda: 1.0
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
lr_schedule: linear        # constant, or linear or cosine down to zero
entropy_schedule: constant
