# Cooking: the game's 20 for a soup, and a wage for each step on the way to it.
name: cooking
signals: [own, event, useful_item]
weights: [1.0, 3.0, 1.0]
options:
  event: [filled_pot, took_soup]
