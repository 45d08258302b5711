"""The train stage: one DeepSpeed loop, for any model and any number of ranks."""
