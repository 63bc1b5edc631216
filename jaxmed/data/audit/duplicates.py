"""Finding the copies of an image: identical, or saved again, resized, mirrored or turned.

Slices of different patients share their outline, which is most of what a perceptual hash sees. So
images are compared by their *detail*: what a blur removes, clipped so that faint texture counts
as much as a strong edge. Three steps, each dearer and on fewer pairs, keep the time near linear:

1. Random projection trees propose a few neighbours for each image.
2. A pair is kept if its thumbnails' detail agrees, in the best of the eight orientations.
3. The pairs that would join two sets of copies are decoded again and compared more finely.
"""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Bool, Float, Int, UInt8
from PIL import Image

from jaxmed.data.images import decode
from jaxmed.data.record import Source
from jaxmed.hardware import thread_map

SIDE, FINE_SIDE = 32, 96
BLUR = 1.5  # In pixels.
CLIP, STANDS_OUT = 4, 24  # In grey levels.
SMALL_MIDDLE = 1 / 16  # Of the image's area, for a thing that is half as wide as the image.
FREQUENCIES = 16
TREES, LEAF, FEW = 12, 256, 64
# Correlations. Slices of two patients in Cheng's brain set reach 0.77 in their thumbnails' detail.
LEAST_SPECTRUM, CLOSE_SPECTRUM, LEAST_DETAIL, LEAST_FINE = 0.6, 0.9, 0.93, 0.6
CHUNK = 1024

Squares = UInt8[np.ndarray, "image side side"]
Pairs = Int[np.ndarray, "pair 2"]


def thumbnail(image: Image.Image, side: int = SIDE) -> UInt8[np.ndarray, "side side"]:
    return np.asarray(image.convert("L").resize((side, side), Image.Resampling.BILINEAR))


def find_copies(
    sources: Sequence[Source], digests: Sequence[str], thumbnails: Sequence[np.ndarray]
) -> Int[np.ndarray, " image"]:
    """Return a number for each image, which only its copies share."""
    distinct, original = np.unique(first_alike(digests), return_inverse=True)
    squares = np.stack([thumbnails[image] for image in distinct])
    links = distinct[_strongest_links(len(distinct), *_close_pairs(squares))]
    confirmed = thread_map(lambda link: _agree_finely(*(sources[i] for i in link)), links)
    identical = np.stack([np.arange(len(digests)), distinct[original]], axis=1)
    return connect(len(digests), np.concatenate([identical, links[np.fromiter(confirmed, bool)]]))


def find_known(known: Squares, thumbnails: Sequence[np.ndarray]) -> Bool[np.ndarray, " thumbnail"]:
    """Say which images are copies of others that only thumbnails are left of.

    Step 3 needs both images, so this errs towards calling one a copy.
    """
    squares = np.concatenate([known, np.stack(thumbnails)])
    first = first_alike([square.tobytes() for square in squares])
    distinct, original = np.unique(first, return_inverse=True)
    sets = connect(len(distinct), _close_pairs(squares[distinct])[0])[original]
    return np.isin(sets[len(known) :], sets[: len(known)])


def first_alike(keys: Sequence[object]) -> Int[np.ndarray, " key"]:
    """Return the position at which each key first appears. An empty key is like no other."""
    first: dict[object, int] = {}
    return np.array([i if key == "" else first.setdefault(key, i) for i, key in enumerate(keys)])


def connect(count: int, links: Pairs) -> Int[np.ndarray, " node"]:
    """Number the connected components of a graph, in order of appearance."""
    from scipy.sparse import coo_array, csgraph

    graph = coo_array((np.ones(len(links)), links.T), shape=(count, count))
    return csgraph.connected_components(graph, directed=False)[1]


def _close_pairs(squares: Squares) -> tuple[Pairs, Float[np.ndarray, " pair"]]:
    pairs = _neighbours(np.concatenate([_spectra(chunk) for chunk in _chunks(squares)]))
    scores = np.concatenate([_agreement(*squares[chunk.T]) for chunk in _chunks(pairs)])
    return pairs[scores >= LEAST_DETAIL], scores[scores >= LEAST_DETAIL]


def _chunks(rows: np.ndarray) -> list[np.ndarray]:
    return np.array_split(rows, len(rows) // CHUNK + 1)


def _detail(squares: Squares) -> Float[np.ndarray, "image side side"]:
    """Return unit vectors, or zeros for an image that has too little detail to go by."""
    from scipy.ndimage import gaussian_filter

    values = squares.astype(np.float32)
    detail = np.clip(values - gaussian_filter(values, (0, BLUR, BLUR)), -CLIP, CLIP)
    detail -= detail.mean(axis=(1, 2), keepdims=True)
    length = np.linalg.norm(detail, axis=(1, 2), keepdims=True)
    return detail / np.where(length > 0.25 * squares.shape[1], length, np.inf)


def _agreement(ones: Squares, others: Squares) -> Float[np.ndarray, " image"]:
    one, other = _detail(ones), _detail(others)
    turned = (np.rot90(side, k, (1, 2)) for side in (other, other[:, ::-1]) for k in range(4))
    return np.max([np.einsum("nij,nij->n", one, view) for view in turned], axis=0)


def _agree_finely(*sources: Source) -> bool:
    """A small thing on a plain ground is mostly outline, so only its middle is compared."""
    images = [decode(source)[0].convert("L") for source in sources]
    boxes = np.array([_middle(image) for image in images])
    spans, sizes = boxes[:, 2:] - boxes[:, :2], np.array([image.size for image in images])
    if (spans.prod(axis=1) < SMALL_MIDDLE * sizes.prod(axis=1)).all():
        if spans.min() < SIDE / 2:
            return False
        sizes = spans.astype(int)
        parts = zip(images, sizes.tolist(), boxes.tolist(), strict=True)
        images = [image.resize(size, box=box) for image, size, box in parts]
    side = int(np.clip(sizes.min(), SIDE, FINE_SIDE))
    return _agreement(*(thumbnail(image, side)[None] for image in images))[0] >= LEAST_FINE


def _middle(image: Image.Image) -> Float[np.ndarray, " 4"]:
    """Return the box within a deviation of the centre of all that stands out from a corner."""
    values = np.asarray(image, np.float32)
    mass = np.maximum(np.abs(values - values[0, 0]) - STANDS_OUT, 1e-6)
    ends = []
    for profile in (mass.sum(axis=0), mass.sum(axis=1)):
        places = np.arange(len(profile)) + 0.5
        centre = np.average(places, weights=profile)
        reach = np.sqrt(np.average((places - centre) ** 2, weights=profile))
        ends.append(np.clip([centre - reach, centre + reach], 0, len(profile)))
    return np.ravel(ends, order="F")


def _spectra(squares: Squares) -> Float[np.ndarray, "image frequency"]:
    """Describe each image alike in every orientation: a mirror only changes a cosine's sign."""
    from scipy.fft import dctn

    sizes = np.abs(dctn(_detail(squares), axes=(1, 2))[:, :FREQUENCIES, :FREQUENCIES])
    rows, columns = np.triu_indices(FREQUENCIES)
    return (sizes[:, rows, columns] + sizes[:, columns, rows])[:, 1:]


def _neighbours(spectra: Float[np.ndarray, "image frequency"]) -> Pairs:
    """Pair each image with its nearest, and with the first that is close, which joins up crowds."""
    points = (spectra - spectra.mean(axis=0)) / (spectra.std(axis=0) + 1e-6)
    points /= np.linalg.norm(points, axis=1, keepdims=True) + 1e-6
    images, rng = np.arange(len(points)), np.random.default_rng(0)
    if len(points) <= FEW:  # Too few to standardise by.
        return np.stack(np.triu_indices(len(points), 1), axis=1)
    nearest, first = np.tile(images, (TREES, 1)), images.copy()
    for tree in range(TREES):
        for leaf in _leaves(points, rng):
            similarity = points[leaf] @ points[leaf].T
            close = np.where(similarity > CLOSE_SPECTRUM, leaf, len(points)).min(axis=1)
            first[leaf] = np.minimum(first[leaf], close)
            np.fill_diagonal(similarity, LEAST_SPECTRUM)
            nearest[tree, leaf] = leaf[similarity.argmax(axis=1)]
    pairs = np.stack([np.tile(images, TREES + 1), np.append(nearest, first)], axis=1)
    return np.unique(np.sort(pairs[pairs[:, 0] != pairs[:, 1]], axis=1), axis=0)


def _leaves(points: np.ndarray, rng: np.random.Generator) -> list[np.ndarray]:
    """Halve the points along one random direction after another, until the parts are small."""
    leaves = [np.arange(len(points))]
    while len(leaves[0]) > LEAF:
        along = points @ rng.standard_normal((len(points.T),), np.float32)
        ordered = (leaf[np.argsort(along[leaf])] for leaf in leaves)
        leaves = [half for leaf in ordered for half in np.array_split(leaf, 2)]
    return leaves


def _strongest_links(
    count: int, pairs: Pairs, scores: Float[np.ndarray, " pair"]
) -> Int[np.ndarray, "link 2"]:
    """Return as few of the pairs as connect the same images."""
    from scipy.sparse import coo_array, csgraph

    graph = coo_array((2 - scores, pairs.T.astype(np.int32)), shape=(count, count))
    return np.stack(csgraph.minimum_spanning_tree(graph).nonzero(), axis=1)
