# The foraging paper's signals as it states them: whoever ate last should leave food alone.
name: l_signals
signals: [fitness, external, internal]
weights: [0.33, 0.33, 0.33]
options:
  norm: last_to_eat   # last_to_eat, spare_scarce
  restraint: 1.0      # the signal for keeping the norm beside an apple; breaking it gives -1
  scarce_below: 3     # an apple with fewer others in its regrowth radius is scarce,
  max_dependants: 1   # and so is one without which more empty sites would regrow more slowly
  witness_radius: 5
  hungry_after: 30
  hunger_penalty: 0.15
