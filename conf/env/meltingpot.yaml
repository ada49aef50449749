substrate: territory__rooms
roles: null       # one role for each player; null: the substrate's default
frame_cap: null   # the longest episode, in steps; null: the substrate's own
num_envs: 8
backend: auto     # auto, dmlab2d
workers: auto     # processes beside the main one; auto: one for each further core
