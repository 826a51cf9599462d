"""Shows a heatmap: float32, of the stored photo's height and width, from 0 (as on good parts) to 1 (a clear defect)."""

import numpy as np

TINT = (255, 32, 32)
OPACITY = 0.45  # where the heat is greatest; the defect must stay visible beneath
COARSE_SIDE = 64


def overlay(pixels: np.ndarray, heatmap: np.ndarray) -> np.ndarray:
    """The photo in RGB, tinted red where it is unlike good parts. The heatmap may be of any size."""
    from PIL import Image

    photo = Image.fromarray(pixels).convert("RGB")
    opacity: np.ndarray = 255 * OPACITY * resampled(heatmap, photo.height, photo.width)
    photo.paste(TINT, mask=Image.fromarray(opacity.astype(np.uint8)))
    return np.asarray(photo)


def coarse(heatmap: np.ndarray) -> list[list[float]]:
    """Small enough for JSON. Each cell has the greatest heat within it, so that no small defect fades."""
    step = -(-max(heatmap.shape) // COARSE_SIDE)
    for axis, size in enumerate(heatmap.shape):
        heatmap = np.maximum.reduceat(heatmap, range(0, size, step), axis)
    cells: list[list[float]] = heatmap.astype(float).round(2).tolist()
    return cells


def resampled(heatmap: np.ndarray, height: int, width: int) -> np.ndarray:
    from PIL import Image

    image = Image.fromarray(heatmap.astype(np.float32))
    return np.array(image.resize((width, height), Image.Resampling.BILINEAR))
