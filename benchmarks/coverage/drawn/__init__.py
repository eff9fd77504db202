"""A coverage study whose designs are drawn by a seed, so that no constant can be tuned to them."""
