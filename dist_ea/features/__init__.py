"""What models are fed: names, value vectors, walks and sampled subgraphs."""
