name: collective
signals: [own, collective]
weights: [0.0, 1.0]
options: {}
