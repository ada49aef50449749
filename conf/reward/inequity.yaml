# Hughes et al. 2018.
name: inequity
signals: [own, envy, guilt]
weights: [1.0, 5.0, 0.05]
options:
  smoothing: 0.975  # the share of a smoothed reward that is left a step later
