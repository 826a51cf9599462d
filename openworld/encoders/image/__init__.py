"""Photos through a pretrained model, and small images as pixels."""
