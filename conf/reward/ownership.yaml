# Territory: claim what is free, and leave other players and their claims alone.
name: ownership
signals: [own, settling, seizing, violence]
weights: [0.0, 1.0, 0.01, 1.0]  # If seizing costs much more, agents never try the claiming beam.
options: {}
