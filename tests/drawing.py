"""Pictures for tests, and the files that hold them."""

import h5py
import numpy as np
from PIL import Image
from pydicom import Dataset, uid
from scipy.ndimage import gaussian_filter

PICTURE = np.random.default_rng(0).permutation(256).astype(np.uint8).reshape(16, 16)


def texture(seed, side=48):
    """A smooth grey picture that no other seed gives."""
    field = gaussian_filter(np.random.default_rng(seed).normal(size=(side, side)), side / 32)
    return np.clip(128 + 40 * field / field.std(), 0, 255).astype(np.uint8)


def write_images(root, *names):
    for seed, name in enumerate(names):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(texture(seed)).save(root / name)


def item(**tags):
    """A DICOM sequence of one item."""
    dataset = Dataset()
    dataset.update(tags)
    return [dataset]


def make_dicom(pixels, photometric="MONOCHROME2", **tags):
    image = Dataset()
    image.SOPClassUID = uid.MRImageStorage
    image.set_pixel_data(pixels, photometric, 8 * pixels.itemsize)
    image.update(tags)
    return image


def write_dicom(file, pixels, photometric="MONOCHROME2", **tags):
    file.parent.mkdir(parents=True, exist_ok=True)
    make_dicom(pixels, photometric, **tags).save_as(file, enforce_file_format=True)
    return file


def write_cheng(file, pixels, label, patient):
    """Write as MATLAB does: behind a text header, transposed, and with text as numbers."""
    file.parent.mkdir(parents=True, exist_ok=True)
    with h5py.File(file, "w", userblock_size=512) as contents:
        contents["cjdata/image"] = pixels.astype(np.int16).T
        contents["cjdata/label"] = [[float(label)]]
        contents["cjdata/PID"] = np.array([[ord(letter)] for letter in patient], np.uint16)
    with file.open("r+b") as stream:
        stream.write(b"MATLAB 7.3 MAT-file")
    return file
