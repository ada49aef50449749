name: rim
core: rim
entropy_coef: 0.002
cell: gru         # gru, lstm
input_size: 64    # what a unit reads, over all heads
hidden_size: 36   # of each unit
units: 6
top_k: 4          # units that update on a step
heads: 2
key_size: 16
fourier_bands: 4
bind_positions: true  # multiplies features by a code of their place; false: puts it beside them
read_norm: true   # layer-normalises what is read
balance: true     # judges each competitor against its own usual score, so that none dies
query_gain: 4.0   # the initial size of the queries
message_scale: 1.0  # multiplies what the units read from each other
