# McKee et al. 2020.
name: svo
signals: [own, orientation]
weights: [1.0, 0.2]
options:
  smoothing: 0.975  # the share of a smoothed reward that is left a step later
  degrees: 45       # 0: selfish, 45: prosocial, 90: altruistic; or a list, by agent
