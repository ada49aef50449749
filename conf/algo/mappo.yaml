name: mappo                # the critic sees WORLD.RGB
policies: shared           # shared, per_role, per_agent
rollout_length: 128
chunk_length: 8            # steps that gradients flow back through
epochs: 2
minibatches: 8
gamma: 0.99
gae_lambda: 1.0            # a short run teaches the critic little; 0.95 is usual for long ones
past_reward_baseline: true # removes from advantages what earlier rewards predict of them
normalize_advantages: true
clip: 0.2
value_clip: 0.2            # in normalised units; null: no clipping
huber_delta: 10.0
value_norm: popart         # popart, plain, none
value_norm_decay: 0.95     # of the running statistics, per update
lr: 1.0e-3
critic_lr: ${.lr}
adam_eps: 1.0e-5
max_grad_norm: 10.0
lr_schedule: linear        # constant, or linear or cosine down to zero
entropy_schedule: constant
