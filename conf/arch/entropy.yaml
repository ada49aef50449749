defaults:
  - baseline
  - _self_

name: entropy
entropy_coef: 0.002
