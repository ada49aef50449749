name: leaky
core: custom
target: my_core.Leaky
options:
  rate: 0.5
entropy_coef: 0.002
cell: gru
input_size: 64
hidden_size: 96
