name: baseline
core: plain
entropy_coef: 0.0
cell: gru         # gru, lstm
input_size: 64    # the linear layer between the convolutions and the cell
hidden_size: 96
