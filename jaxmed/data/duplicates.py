"""Finding the copies of an image: identical, or saved again, resized, mirrored or turned.

Slices of different patients share their outline, which is most of what a perceptual hash sees. So
images are compared by their *detail*: what a blur removes, clipped so that faint texture counts
as much as a strong edge. Three steps, each dearer and on fewer pairs, keep the time near linear:

1. Random projection trees propose a few neighbours for each image.
2. A pair is kept if its thumbnails' detail agrees, in the best of the eight orientations.
3. The pairs that would join two sets of copies are decoded again and compared more finely.
"""

import math
from collections.abc import Iterator, Sequence

import numpy as np
from jaxtyping import Float, Int, UInt8
from PIL import Image

from jaxmed.data.images import decode
from jaxmed.data.record import Source
from jaxmed.hardware import thread_map

SIDE, FINE_SIDE, SMALLEST_THING = 32, 96, 48
BLUR = 1.5  # In pixels.
CLIP, STANDS_OUT = 4, 24  # In grey levels.
FREQUENCIES = 16
TREES, LEAF, NEIGHBOURS = 12, 256, 3
LEAST_SPECTRUM, LEAST_DETAIL, LEAST_FINE_DETAIL = 0.6, 0.93, 0.6  # Correlations, for each step.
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
    pairs = _neighbours(np.concatenate([_spectra(chunk) for chunk in _chunks(squares)]))
    scores = np.concatenate([_agreement(*squares[chunk.T]) for chunk in _chunks(pairs)])
    close = scores >= LEAST_DETAIL
    links = distinct[_strongest_links(len(distinct), pairs[close], scores[close])]
    confirmed = thread_map(lambda link: _agree_finely(*(sources[i] for i in link)), links)
    identical = np.stack([np.arange(len(digests)), distinct[original]], axis=1)
    return connect(len(digests), np.concatenate([identical, links[np.fromiter(confirmed, bool)]]))


def first_alike(keys: Sequence[object]) -> Int[np.ndarray, " key"]:
    """Return the position at which each key first appears. An empty key is like no other."""
    first: dict[object, int] = {}
    return np.array([i if key == "" else first.setdefault(key, i) for i, key in enumerate(keys)])


def connect(count: int, links: Pairs) -> Int[np.ndarray, " node"]:
    """Number the connected components of a graph, in order of appearance."""
    from scipy.sparse import coo_array, csgraph

    graph = coo_array((np.ones(len(links)), links.T), shape=(count, count))
    return csgraph.connected_components(graph, directed=False)[1]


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
    """Small things on a plain ground are all outline until the ground is cut away."""
    images = [decode(source)[0].convert("L") for source in sources]
    things = [image.crop(_extent(image)) for image in images]
    if all(math.prod(t.size) < math.prod(i.size) / 3 for t, i in zip(things, images, strict=True)):
        images = things
        if min(max(thing.size) for thing in things) < SMALLEST_THING:
            return False
    side = max(min(FINE_SIDE, *(min(image.size) for image in images)), SIDE)
    return _agreement(*(thumbnail(image, side)[None] for image in images))[0] >= LEAST_FINE_DETAIL


def _extent(image: Image.Image) -> tuple[int, int, int, int] | None:
    """Return the box around all that stands out from the level of a corner."""
    ground = int(np.asarray(image)[0, 0])
    return image.point([abs(level - ground) > STANDS_OUT for level in range(256)]).getbbox()


def _spectra(squares: Squares) -> Float[np.ndarray, "image frequency"]:
    """Describe each image alike in every orientation: a mirror only changes a cosine's sign."""
    from scipy.fft import dctn

    sizes = np.abs(dctn(_detail(squares), axes=(1, 2))[:, :FREQUENCIES, :FREQUENCIES])
    rows, columns = np.triu_indices(FREQUENCIES)
    return (sizes[:, rows, columns] + sizes[:, columns, rows])[:, 1:]


def _neighbours(spectra: Float[np.ndarray, "image frequency"]) -> Pairs:
    points = (spectra - spectra.mean(axis=0)) / (spectra.std(axis=0) + 1e-6)
    points /= np.linalg.norm(points, axis=1, keepdims=True) + 1e-6
    is_small = len(points) <= LEAF  # Too few to take statistics of, and few enough to try all.
    rng, pairs = np.random.default_rng(0), []
    for _ in range(1 if is_small else TREES):
        for leaf in _leaves(points, np.arange(len(points)), rng):
            similarity = points[leaf] @ points[leaf].T
            np.fill_diagonal(similarity, -np.inf)
            for _ in range(NEIGHBOURS):
                near = similarity.max(axis=1) > (-np.inf if is_small else LEAST_SPECTRUM)
                rows = np.flatnonzero(near)
                columns = similarity[rows].argmax(axis=1)
                similarity[rows, columns] = -np.inf
                pairs.append(np.stack([leaf[rows], leaf[columns]], axis=1))
    return np.unique(np.sort(np.concatenate(pairs), axis=1), axis=0)


def _leaves(points: np.ndarray, rows: np.ndarray, rng: np.random.Generator) -> Iterator[np.ndarray]:
    if len(rows) <= LEAF:
        yield rows
        return
    order = np.argsort(points[rows] @ rng.standard_normal(points.shape[1], np.float32))
    for half in np.array_split(rows[order], 2):
        yield from _leaves(points, half, rng)


def _strongest_links(count: int, pairs: Pairs, scores: np.ndarray) -> Pairs:
    """Return as few of the pairs as connect the same images."""
    from scipy.sparse import coo_array, csgraph

    graph = coo_array((2 - scores, pairs.T.astype(np.int32)), shape=(count, count))
    return np.stack(csgraph.minimum_spanning_tree(graph).nonzero(), axis=1)
