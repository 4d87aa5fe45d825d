"""Workers, and the sampler that takes turns between them."""
