substrate: territory__rooms
roles: null        # one role for each player; null: the substrate's default
num_players: null  # stretches the default roles; null: the substrate's own number
map: null          # a map of your own, in the substrate's characters
parameters: {}     # changes to components, as in +env.parameters.Zapper.beamLength=5
frame_cap: null    # the longest episode, in steps; null: the substrate's own
observations: scenario  # scenario: only those that test scenarios give; substrate: all of them
smoothed_rewards: null  # a smoothing, such as 0.975, shows agents each other's recent rewards
random_ends: truncate  # values look past an end that comes at random; terminate: they stop there
backend: auto      # auto, native, dmlab2d
workers: auto      # processes or threads beside the main one; auto: one for each further core
worker_timeout: 120  # seconds for each of its envs, before a silent worker is replaced
