import argparse

import torch
import torch.nn.functional as F
from data import load
from model import RowMixer


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--epochs", type=int, default=40)
    parser.add_argument("--batch-size", type=int, default=64)
    parser.add_argument("--lr", type=float, default=0.01)
    parser.add_argument("--weight-decay", type=float, default=0.01)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()

    torch.manual_seed(args.seed)
    train_images, test_images, train_labels, test_labels = load()
    model = RowMixer()
    optimizer = torch.optim.AdamW(model.parameters(), lr=args.lr, weight_decay=args.weight_decay)
    scheduler = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, args.epochs)

    for epoch in range(1, args.epochs + 1):
        for batch in torch.randperm(len(train_images)).split(args.batch_size):
            loss = F.nll_loss(model(train_images[batch]), train_labels[batch])
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
        scheduler.step()
        if epoch % 5 == 0:
            print(f"epoch {epoch}, train loss: {loss.item():.4f}")

    model.eval()
    with torch.no_grad():
        correct = model(test_images).argmax(dim=1) == test_labels
    print(f"test accuracy: {100 * correct.float().mean().item():.2f}")


if __name__ == "__main__":
    main()
