defaults:
  - mappo
  - _self_

name: ippo                 # each agent's critic sees that agent's own view
