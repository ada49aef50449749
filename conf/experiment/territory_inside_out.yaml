# @package _global_
# Scores well on the scenarios of territory__inside_out, without meeting any of them.
defaults:
  - territory_open
  - _self_

env:
  substrate: territory__inside_out
  frame_cap: 96
