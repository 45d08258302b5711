"""What models are fed: names, value vectors and sampled subgraphs."""
