# The batch sizes, the horizons and the learning rate are in conf/budget/.
name: mappo
target: null               # a subclass of Ppo, as module.Class; null: Ppo itself
options: {}                # keyword arguments for that class
policies: auto             # auto: one for each role and preference; shared, per_role, per_agent
centralized: auto          # whether the critic sees WORLD.RGB; auto: unless the name is ippo
agent_specific: true       # a centralised critic also follows each agent's own view
census: 256                # features that tell it how many of each tile the world holds; 0: none
stagger: 2000              # each env restarts once within this many steps; 0: never
past_reward_baseline: false  # removes from advantages what earlier rewards predict of them
normalize_advantages: true
scale_by_agent: true       # each agent has its own statistics of values and advantages
noise_floor: 0.1           # spreads below this share of a typical reward are not magnified
clip: 0.2
value_clip: 0.2            # in normalised units; null: no clipping
huber_delta: 10.0
value_norm: popart         # popart, plain, none
value_norm_decay: 0.95     # of the running statistics, per update
optimizer: muon            # adam, or muon for the larger matrices and Adam for the rest
critic_lr: ${.lr}
adam_eps: 1.0e-5
max_grad_norm: 10.0
lr_schedule: linear        # constant, or linear or cosine down to zero
entropy_schedule: constant
