"""Inspection beside anomalib's PatchCore: `python -m benchmarks.inspection FOLDER`, after `pip install anomalib`.

FOLDER has a folder of photos for each class. PatchCore has its defaults: a Wide ResNet-50 at 256 × 256, and a coreset
of 10%. Its time grows with the good photos, and its teaching with their square, so the few taught here favour it.
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
from PIL import Image
from sklearn.metrics import roc_auc_score

from benchmarks.markdown import print_table
from openworld import World

SEED, BATCH = 0, 8


class Ours:
    name = "openworld"

    def __init__(self, folder, sample):
        self.world = World.create(folder, kind="image", encoder="inspection")
        self.world.embed([sample])  # loads the model

    def teach(self, paths):
        self.world.teach(paths, ["good"] * len(paths))

    def score(self, paths):
        return self.world.recognize(paths).novelty


class PatchCore:
    """The model alone, without the training loop around it."""

    name = "PatchCore"

    def __init__(self, folder, sample):
        import torch
        from anomalib.models import Patchcore

        torch.manual_seed(SEED)
        module = Patchcore()
        self.model, self.ratio, self.transform = (
            module.model,
            module.coreset_sampling_ratio,
            module.pre_processor.transform,
        )
        self.model.feature_extractor(next(self.batches([sample])))

    def batches(self, paths):
        import torch
        from torchvision.transforms.functional import to_tensor

        for at in range(0, len(paths), BATCH):
            photos = [to_tensor(Image.open(path).convert("RGB")) for path in paths[at : at + BATCH]]
            yield torch.stack([self.transform(photo) for photo in photos])

    def teach(self, paths):
        self.model.train()
        for batch in self.batches(paths):
            self.model(batch)
        self.model.subsample_embedding(self.ratio)

    def score(self, paths):
        self.model.eval()
        return np.concatenate([self.model(batch).pred_score.numpy().ravel() for batch in self.batches(paths)])


def rows(arguments):
    paths = np.random.default_rng(SEED).permutation(sorted(arguments.folder.glob("*/*.*"))).tolist()
    good, bad = ([path for path in paths if (path.parent.name == arguments.good) == want] for want in (True, False))
    taught, test = good[: arguments.taught], good[-arguments.tested :] + bad[: arguments.tested]
    clock = time.process_time if arguments.cpu else time.perf_counter
    yield "Method", f"Teaching {len(taught)} photos, s", "Photos a second", "AUROC"
    for method in Ours, PatchCore:
        with tempfile.TemporaryDirectory() as folder:
            rival, start = method(Path(folder, "world"), bad[-1]), clock()
            rival.teach(taught)
            ready = clock()
            scores = rival.score(test)
            rate = len(test) / (clock() - ready)
        auroc = roc_auc_score([path.parent.name != arguments.good for path in test], scores)
        yield method.name, ready - start, rate, 100 * auroc


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--good", default="free", help="the good class's folder")
    parser.add_argument("--taught", type=int, default=20)
    parser.add_argument("--tested", type=int, default=25, help="good photos, and as many defective ones")
    parser.add_argument("--cpu", action="store_true", help="count CPU time, for a busy machine")
    print_table(rows(parser.parse_args()))
