# @package _global_
# The budget of Figure 1. All architectures get the same recipe.
defaults:
  - override /budget: long

videos: 0
