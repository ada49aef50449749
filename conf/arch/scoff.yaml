name: scoff
core: scoff
entropy_coef: 0.002
cell: gru         # gru, lstm
input_size: 64    # what an object file reads, over all heads
hidden_size: 68   # of each object file
object_files: 4
schemata: 3
heads: 2
key_size: 16
fourier_bands: 4
bind_positions: true  # multiplies features by a code of their place; false: puts it beside them
read_norm: true   # layer-normalises what is read
balance: true     # judges each competitor against its own usual score, so that none dies
query_gain: 4.0   # the initial size of the queries
message_scale: 0.1  # multiplies what the files read from each other
detach_selection: true  # keeps the gradient of the choice of schema out of the states
