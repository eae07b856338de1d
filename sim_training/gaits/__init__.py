"""The parts of a policy around its network: sensors to features, and actions to joint targets."""
