name: pacifist
signals: [own, my_signal.Pacifism]
weights: [1, 1]
options:
  fine: 2
