"""Training environments. Rewards, observations and curricula are torch, the same for every engine."""
