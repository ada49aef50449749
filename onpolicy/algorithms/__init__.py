"""PPO: returns, losses, the rollout buffer and the update."""
