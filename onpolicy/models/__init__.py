"""Networks. Tensor axes are `[time, env, agent, ...]` throughout."""
