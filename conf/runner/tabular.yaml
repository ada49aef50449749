# @package _global_
defaults:
  - /env: foraging
  - _self_

runner: tabular
task: trials              # trials, search, invasion, plan
total_steps: 100_000      # of each trial
trials: 100
log_every: 1000           # steps

reward:
  # Fitness, external, internal; or one such list for each agent.
  weights: ${oc.select:env.scenarios.${env.scenario}.weights,[1,0,0]}
  fitness_of: new_status  # new_status, old_status
  failed_attempt_counts: true

algo:
  alpha: 0.3
  gamma: 0.9
  exploration_decay: 1.00005  # epsilon is this to the power of -t
  initial_q: 0.0
  ties: random            # random, first
  reward_model: mean      # mean, latest
  backups: 10             # at most, in each step
  backup: sampled         # sampled, expected
  threshold: 1e-4         # the error that a pair must exceed to be queued
  queue: fresh            # fresh, distinct, kept
  repeat_backups: false   # whether a pair that this step backed up may be queued again

search:
  levels: 4               # each weight takes 0, 1/levels, ..., 1 before they are normalised
  trials_per_round: 4     # after each round the worse half is dropped
  finalists: 5            # these get `trials` more, on fresh seeds

invasion:
  levels: 1               # the grid of rivals, as above
  relatedness: 0.5        # the chance that a mutant's sibling is a mutant too
