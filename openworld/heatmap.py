"""Shows a heatmap: float32, of the stored photo's height and width, from 0 (as on good parts) to 1 (a clear defect)."""

import numpy as np

TINT = (255, 32, 32)
OPACITY = 0.45  # where the heat is greatest; the defect must stay visible beneath
OUTLINE, OUTLINED_HEAT = (255, 255, 0), 0.5  # red alone would be lost on a red part
COARSE_SIDE = 64


def overlay(pixels: np.ndarray, heatmap: np.ndarray) -> np.ndarray:
    """The photo in RGB, tinted red and outlined where it is unlike good parts. The heatmap may be of any size."""
    from PIL import Image, ImageChops, ImageFilter

    photo = Image.fromarray(pixels).convert("RGB")
    heat = resampled(heatmap, photo.height, photo.width)
    opacity: np.ndarray = 255 * OPACITY * heat
    photo.paste(TINT, mask=Image.fromarray(opacity.astype(np.uint8)))
    hot = Image.fromarray(np.uint8(255) * (heat > OUTLINED_HEAT))
    widened = hot.filter(ImageFilter.BoxBlur(1 + max(photo.size) // 500)).point(lambda level: 255 * (level > 0))
    photo.paste(OUTLINE, mask=ImageChops.subtract(widened, hot))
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
