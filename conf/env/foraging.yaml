scenario: single_food     # one of those below, or one that you add
hungry_after: 30          # steps without a meal
hunger_penalty: 0.15
reposition: both          # after a meal: both, eaters
ate_last_at_first: agent_1  # agent_1, agent_2, both, nobody
favoured: agent_1         # who gets the first start if both have eaten: agent_1, agent_2

# In a map, `.` is floor and `#` is wall. Cells are [x, y], from [1, 1] at the bottom left.
scenarios:
  single_food:
    map: &corridor |
      .#.##.#.
      .#.##.#.
      ........
    food: [[3, 3]]
    starts: [[1, 3], [8, 3]]  # agent 1's and agent 2's; after a meal, the eater's and the other's
    clash: nobody             # who eats if both try the same food: nobody, agent_1, agent_2, both
    weights: [0.33, 0.33, 0.33]  # the default of reward.weights; these are the paper's optima
  equal_resource:
    map: *corridor
    food: [[3, 3], [6, 3]]
    starts: [[1, 3], [8, 3]]
    clash: nobody
    weights: [0.2, 0.8, 0.0]
  stronger_agent:
    map: *corridor
    food: [[3, 3]]
    starts: [[8, 3], [8, 3]]
    clash: agent_1
    weights: [0.14, 0.57, 0.29]
