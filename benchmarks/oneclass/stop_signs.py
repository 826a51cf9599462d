"""Deep SVDD on GTSRB's stop signs, against other signs and against stop signs altered to fool a classifier."""

import torch
from torch import nn
from torch.nn.functional import cross_entropy

from benchmarks.oneclass.deep_svdd import OBJECTIVES
from benchmarks.oneclass.protocol import Labelled, task
from openworld.oneclass import DeepSVDD

STOP = 14
ATTACKED = 60
PAPER_BOUNDARY_ATTACK = "80.3, 77.8"


def run(folder):
    torch.manual_seed(0)
    data = Labelled.load(folder, "gtsrb")
    train, test = (
        torch.tensor(images / 255).float().permute(0, 3, 1, 2).contiguous() for images in (data.train, data.test)
    )
    train_labels, test_labels = (
        torch.from_numpy(labels.astype(int)) for labels in (data.train_labels, data.test_labels)
    )
    classifier = _trained_classifier(train, train_labels)
    right = classifier(test).argmax(1) == test_labels
    victims = test[right & (test_labels == STOP)]
    victims = victims[torch.randperm(len(victims))[:ATTACKED]]

    others = data.one_against_rest(STOP)
    normal = others.test[~others.is_anomaly]
    settings = {"filters": (16, 32, 64), "widths": (32,), "batch_size": 64, "nu": 0.1, "random_state": 0}
    detectors = [DeepSVDD(objective=objective, **settings).fit(others.train) for objective in OBJECTIVES]

    def aucs(each):
        return [each.auc(-detector.score_samples(each.test)) for detector in detectors]

    yield "Anomalies", "Count", "RMS change, of 255", "One-class AUC", "Soft-boundary AUC", "Paper"
    yield "Other signs", others.is_anomaly.sum(), "", *aucs(others), ""
    for name, attack, paper in (("Boundary Attack", _boundary_attack, PAPER_BOUNDARY_ATTACK), ("PGD", _pgd, "")):
        altered = attack(classifier, victims)
        fooled = classifier(altered).argmax(1) != STOP
        change = 255 * (altered - victims)[fooled].square().mean((1, 2, 3)).sqrt().median().item()
        images = 255 * altered[fooled].permute(0, 2, 3, 1).numpy()
        yield name, len(images), change, *aucs(task(others.train, normal, images)), paper
    yield f"(The classifier gets {right.float().mean():.0%} of the test signs right.)", "", "", "", "", ""


def _trained_classifier(images, labels):
    blocks = [(nn.Conv2d(a, b, 3, 2, 1), nn.BatchNorm2d(b), nn.ReLU()) for a, b in ((3, 16), (16, 32), (32, 64))]
    layers = [layer for block in blocks for layer in block]
    network = nn.Sequential(nn.GroupNorm(1, 3), *layers, nn.Flatten(), nn.Dropout(), nn.Linear(1024, 43))
    optimizer = torch.optim.Adam(network.parameters(), 3e-3)
    for _ in range(15):
        for rows in torch.randperm(len(images)).split(64):
            optimizer.zero_grad()
            cross_entropy(network(images[rows]), labels[rows]).backward()
            optimizer.step()
    return network.eval().requires_grad_(False)


def _boundary_attack(classifier, victims, steps=2000):
    """Brendel et al., ICLR 2018: a random walk from noise towards the victim that stays misclassified."""

    def length(images):
        return torch.linalg.vector_norm(images, dim=(1, 2, 3), keepdim=True)

    def fools(images):
        return (classifier(images).argmax(1) != STOP).view(-1, 1, 1, 1)

    current = torch.rand_like(victims)
    sideways, inward = torch.full((2, len(victims), 1, 1, 1), 0.01)
    for _ in range(steps):
        gap, noise = current - victims, torch.randn_like(victims)
        turned = gap + sideways * length(gap) * noise / length(noise)
        turned *= length(gap) / length(turned)
        on_sphere, closer = ((victims + share * turned).clamp(0, 1) for share in (1, 1 - inward))
        stays, advances = fools(on_sphere), fools(closer)
        current = torch.where(advances, closer, current)
        # The step sizes settle where about half the sideways steps, and half the inward ones after them, succeed.
        sideways = (sideways * torch.where(stays, 1.1, 0.85)).clamp(1e-3, 0.3)
        inward = (inward * torch.where(advances, 1.1, torch.where(stays, 0.9, 1))).clamp(1e-5, 0.1)
    return current


def _pgd(classifier, victims, budget=8 / 255, steps=20):
    """Madry et al., ICLR 2018: signed gradient steps within ±8 of 255 on each pixel."""
    current = victims
    for _ in range(steps):
        current = current.detach().requires_grad_()
        (gradient,) = torch.autograd.grad(
            cross_entropy(classifier(current), torch.full((len(victims),), STOP)), current
        )
        current = (current + budget / 4 * gradient.sign()).clamp(victims - budget, victims + budget).clamp(0, 1)
    return current.detach()
