import jax
import numpy as np
import pytest
from PIL import Image
from scipy import ndimage

from jaxmed import JaxmedError, draws
from jaxmed.data import Augmentation, read_dataset, read_image

PICTURE = np.random.default_rng(0).permutation(256).astype(np.uint8).reshape(16, 16)
CLEAN = "path,label,patient\nx/0.png,benign,007\nx/1.png,benign,7\nx/2.png,NA,8\n"


def write_images(root, *names):
    for index, name in enumerate(names):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(np.roll(PICTURE, index)).save(root / name)


def read_text(root, text, encoding="utf-8"):
    write_images(root, "x/0.png", "x/1.png", "x/2.png")
    (root / "list.csv").write_text(text, encoding, newline="")
    return read_dataset(root / "list.csv")


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , ").replace("/", "\\"),
        "Our study,,\n\n" + CLEAN + ",,\n\n",
        CLEAN.replace("path,label,patient", "File Name,CLASS,Patient ID"),
        CLEAN.replace("benign,7", "Benign ,7"),
    ],
)
def test_a_manifest_reads_the_same_however_it_was_saved(text, tmp_path):
    dataset = read_text(tmp_path, text)
    assert (dataset.classes, dataset.labels.tolist()) == (("benign", "NA"), [0, 0, 1])
    assert [(r.name, r.group) for r in dataset.records] == [
        ("x/0.png", "007"),
        ("x/1.png", "7"),
        ("x/2.png", "8"),
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no column of paths"),
        ("path,label\n", "lists no images"),
        (CLEAN.replace("label", "kind"), "no column of labels"),
        (CLEAN.replace("patient", "label"), "two label columns"),
        ("path,label,set\nx/0.png,a,Train\nx/1.png,b,test", "gives a split in 'set'"),
        (CLEAN.replace("NA", ""), "no label on line 4"),
        (CLEAN.replace("007", ""), "no patient on line 2"),
        (CLEAN.replace("NA", "a,b"), "more cells than line 1 on line 4"),
        (CLEAN.replace("NA", "benign"), "only one class"),
        (CLEAN.replace("x/", "y/", 2), r"2 of 3 images: .*0.png \(No such file.*1.png"),
    ],
)
def test_a_faulty_manifest_gets_a_message(text, message, tmp_path):
    with pytest.raises(JaxmedError, match=message):
        read_text(tmp_path, text)


def test_class_folders_skip_what_is_not_an_image(tmp_path):
    write_images(tmp_path, "b/1.PNG", "a/2.bmp", "a/.3.png", "__MACOSX/a/4.png", ".git/5.png")
    (tmp_path / "a" / "Thumbs.db").write_text("")
    dataset = read_dataset(tmp_path)
    assert [(r.name, r.label) for r in dataset.records] == [("a/2.bmp", "a"), ("b/1.PNG", "b")]
    assert not dataset.has_patients


def test_a_folder_inside_a_class_is_a_patient(tmp_path):
    write_images(tmp_path, "a/ann/1.png", "a/ann/2.png", "b/bob/1.png")
    assert [record.group for record in read_dataset(tmp_path).records] == ["ann", "ann", "bob"]


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["a/1.png", "b/1.png", "1.png"], "outside any class folder"),
        (["train/a/1.png", "test/a/1.png"], "look like a split"),
        (["a/ann/1.png", "b/1.png"], "some images in patient folders"),
    ],
)
def test_an_ambiguous_folder_gets_a_message(names, message, tmp_path):
    write_images(tmp_path, *names)
    with pytest.raises(JaxmedError, match=message):
        read_dataset(tmp_path)


@pytest.mark.parametrize(
    ("name", "image"),
    [
        ("grey.bmp", Image.fromarray(PICTURE)),
        ("palette.png", Image.fromarray(PICTURE).convert("P")),
        ("alpha.png", Image.fromarray(PICTURE).convert("RGBA")),
        ("12-bit.png", Image.fromarray(PICTURE.astype(np.uint16) * 16)),
        ("16-bit.tif", Image.fromarray(PICTURE.astype(np.uint16) * 257)),
        ("float.tif", Image.fromarray(PICTURE.astype(np.float32) / 255)),
    ],
)
def test_a_picture_reads_the_same_from_any_container(name, image, tmp_path):
    image.save(tmp_path / name)
    np.testing.assert_array_equal(read_image(tmp_path / name, 16), np.dstack([PICTURE] * 3))


def test_exif_orientation_is_applied(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(PICTURE)).save(tmp_path / "turned.png", exif=exif)
    np.testing.assert_array_equal(read_image(tmp_path / "turned.png", 16)[..., 0], PICTURE)


@pytest.mark.parametrize("seed", range(4))
def test_augmentation_matches_scipy(seed):
    key, image = jax.random.key(seed), PICTURE[:, :12].astype(np.float32)
    shear, zoom_y, zoom_x, side = 2 * np.asarray(draws.uniform(key, (4,))) - 1
    matrix = np.array([[1 + 0.3 * zoom_y, 0], [0.2 * shear, np.sign(side) * (1 + 0.3 * zoom_x)]])
    centre = np.array([7.5, 5.5])
    expected = ndimage.affine_transform(
        image, matrix, centre - matrix @ centre, order=1, mode="nearest"
    )
    actual = Augmentation(shear=0.2, zoom=0.3, flip=True)(jax.numpy.asarray(image)[..., None], key)
    np.testing.assert_allclose(actual[..., 0], expected, atol=1e-2)
