"""The train and translate stages: one DeepSpeed loop, for any task and any number of ranks."""
