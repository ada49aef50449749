# The same signals, with the norm of sparing a scarce patch.
defaults:
  - l_signals

name: spare_scarce
weights: [1.0, 0.0, 2.0]
options:
  norm: spare_scarce
  restraint: 0.0      # or else standing beside a scarce apple pays better than eating
  hunger_penalty: 0.0
