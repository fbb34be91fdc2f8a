"""Trains a small network on random images. By default, its data set copies each image through a list."""

import argparse

import numpy as np
import torch

parser = argparse.ArgumentParser()
parser.add_argument("--from-numpy", action="store_true", help="Hand the images to torch without the list.")
options = parser.parse_args()


class Images(torch.utils.data.Dataset):
    def __init__(self):
        self.pixels = np.random.RandomState(0).rand(3000, 3, 32, 32).astype(np.float32)

    def __len__(self):
        return len(self.pixels)

    def __getitem__(self, index):
        if options.from_numpy:
            return torch.from_numpy(self.pixels[index]), index % 10
        return torch.tensor(self.pixels[index].tolist()), index % 10


torch.manual_seed(0)
model = torch.nn.Sequential(torch.nn.Conv2d(3, 8, 3, 2), torch.nn.Flatten(), torch.nn.Linear(1800, 10))
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
for _ in range(2):
    for images, labels in torch.utils.data.DataLoader(Images(), batch_size=50):
        loss = torch.nn.functional.cross_entropy(model(images), labels)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
print(f"loss {loss.item():.3f}")
