"""What several rules have in common: the baselines, samples and feeds that the engine keeps for them."""
