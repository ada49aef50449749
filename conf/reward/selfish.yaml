name: selfish
signals: [own]
weights: [1.0]
options: {}
