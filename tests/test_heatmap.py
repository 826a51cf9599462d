import numpy as np

from openworld.heatmap import coarse, overlay


def test_an_overlay_tints_the_hot_place_alone():
    heatmap = np.zeros((10, 20), np.float32)
    heatmap[2:4, 15:17] = 1
    shown = overlay(np.full((100, 200), 90, np.uint8), heatmap).astype(int)
    red, green, _ = shown[30, 160]
    assert red > green + 80
    assert (shown[30] == (255, 255, 0)).all(axis=1).sum() == 2
    assert (shown[50:] == 90).all()


def test_a_coarse_heatmap_keeps_the_smallest_defect():
    heatmap = np.zeros((300, 1000), np.float32)
    heatmap[299, 3] = 0.8
    cells = np.array(coarse(heatmap))
    assert max(cells.shape) <= 64
    assert cells[-1, 0] == cells.sum() == 0.8
