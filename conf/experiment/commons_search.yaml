# @package _global_
# The optimal-reward search, with -m: ten points of the simplex, all with some weight on fitness.
defaults:
  - commons_social@_global_

run_dir: runs/commons_search/${reward.name}/${reward.weights.0}_${reward.weights.1}_${reward.weights.2}/seed${seed}
hydra:
  sweeper:
    params:
      reward.weights: "[4,0,0],[3,1,0],[3,0,1],[2,2,0],[2,1,1],[2,0,2],[1,3,0],[1,2,1],[1,1,2],[1,0,3]"
