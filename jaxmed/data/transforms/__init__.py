"""What is done to pixels: scaling, preprocessing and augmentation."""
