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
