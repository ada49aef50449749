# @package _global_
runner: coin
bias: 0.5
total_steps: 20
