"""Denoising a signal on a point cloud with a low-pass filter, and locating its edge by wavelets."""

import torch

import fastgcn_ext as fg

torch.manual_seed(0)
points = torch.rand(20_000, 2)
graph = fg.knn_graph(points, k=10)
clean = (points[:, 0] > 0.5).float()
noisy = clean + 0.5 * torch.randn_like(clean)

low_pass = fg.spectral.ChebyshevFilter(graph, lambda f: 1 / (1 + 4 * f), K=30, normalization=None)
error_before, error_after = (noisy - clean).std(), (low_pass(noisy) - clean).std()
print(f"error {error_before:.2f} before filtering, {error_after:.2f} after")

top = low_pass.lambda_max
wavelets = fg.spectral.ChebyshevFilter(graph, fg.spectral.wavelet_bank(top), 50, None, top)
finest = wavelets(clean)[-1]
edge = points[finest.abs().topk(50).indices, 0]
print(f"the finest wavelet responds most between x = {edge.min():.2f} and {edge.max():.2f}")
