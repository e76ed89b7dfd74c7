"""Fast GCN and ChebNet layers for PyTorch."""
