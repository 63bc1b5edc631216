"""Finding the file that a cell names, though it may lack its folders, extension or zeros."""

import filecmp
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

from jaxmed.data.formats import dicom, pictures
from jaxmed.data.record import Record
from jaxmed.data.sources.classes import fold_text
from jaxmed.data.sources.identifiers import identifier
from jaxmed.errors import JaxmedError

Parts = tuple[str, ...]


def has_extension(name: str) -> bool:
    """Say whether a name ends as an image's file does."""
    return name[name.rfind(".") :].lower() in (*pictures.SUFFIXES, *dicom.SUFFIXES, ".mat")


class Files:
    """The files under a folder, to be looked up by the ends of their paths.

    Attributes:
        names: Each file's path from the folder.
    """

    def __init__(self, folder: Path, names: Iterable[str]) -> None:
        self.folder, self.names = folder, [*dict.fromkeys(names)]
        self._above = _parts(f"{folder.absolute().as_posix()}/.")[:-1]
        self._parts = [*map(_parts, self.names)]
        self._by_depth: dict[int, dict[Parts, list[int]]] = {}
        self._by_folder: dict[Parts, dict[str, list[int]]] = {}

    def find(self, cells: Sequence[str]) -> list[list[int]]:
        """Return, for each cell, the positions of the files whose paths end with it.

        If no cell has any, the cells may start with folders of another computer's. A file is then
        found by the one path in the cells that ends with its own.
        """
        wanted = [*map(_parts, cells)]
        found = [self._ending_with(parts) for parts in wanted]
        if any(found):
            return found
        depths = sorted({*map(len, self._parts)}, reverse=True)
        ends = [self._own_end(parts, depths) for parts in wanted]
        starts = {parts[: -len(end)] for parts, end in zip(wanted, ends, strict=True) if end}
        return [self._ending_with(end) for end in ends] if len(starts) == 1 else found

    def only(self, cell: str, matches: list[int], row: Record) -> int:
        """Return which of the files that a cell matches is the one of its row, or else refuse.

        The row's patient, label or split may name a folder. Identical files are as good as one.
        """
        if len(matches) == 1:
            return matches[0]
        by_folder = self._folders(_parts(cell), matches)
        hints = map(identifier, (row.group, row.label, row.split))
        inside = sorted(filter(None, map(by_folder.get, hints)), key=len)
        matches = inside[0] if inside else matches
        for others in inside[1:]:
            matches = (len(matches) > 1 and sorted({*matches} & {*others})) or matches
        written = fold_text(cell).replace("\\", "/").rpartition("/")[2]
        for is_exact in (written.__eq__, lambda name: name.rpartition(".")[0] == written):
            if len(matches) > 1:
                names = (fold_text(self.names[m]).rpartition("/")[2] for m in matches)
                matches = [m for m, n in zip(matches, names, strict=True) if is_exact(n)] or matches
        first, *rest = (self.folder / self.names[match] for match in matches)
        if other := next((f for f in rest if not filecmp.cmp(first, f, shallow=False)), None):
            raise JaxmedError(
                f"{cell} could be {first} or {other}: write its folder and its extension in the"
                " sheet, or give just the folder that is meant as DATA, with --labels"
            )
        return matches[0]

    def _ending_with(self, parts: Parts) -> list[int]:
        if parts and (depth := len(parts)) not in self._by_depth:
            index = self._by_depth[depth] = defaultdict(list)
            for position, own in enumerate(self._parts):
                index[(self._above + own)[-depth:]].append(position)
        return self._by_depth[len(parts)].get(parts, []) if parts else []

    def _own_end(self, parts: Parts, depths: Sequence[int]) -> Parts:
        """Return the longest end of a path that is some file's whole path from the folder."""
        ends = (parts[-depth:] for depth in depths if depth < len(parts))
        return next((e for e in ends if any(self._parts[m] == e for m in self._ending_with(e))), ())

    def _folders(self, key: Parts, matches: list[int]) -> dict[str, list[int]]:
        """Index files of one name by each folder that they are in, once for all their rows."""
        if key not in self._by_folder:
            index = self._by_folder[key] = defaultdict(list)
            for match in matches:
                for folder in {*map(identifier, self._parts[match][:-1])}:
                    index[folder].append(match)
        return self._by_folder[key]


def file_of(record: Record) -> str:
    """Return the name of the file that holds an image, which may be one of its frames."""
    is_frame = isinstance(record.path, dicom.Frame) and record.path.index is not None
    return record.name.rpartition("#")[0] if is_frame else record.name


def _parts(path: str) -> Parts:
    """Return the folders and the name, but for letter case, accents, extension and zeros."""
    *folders, name = fold_text(path).replace("\\", "/").split("/")
    stem = name.rpartition(".")[0] if has_extension(name) else name
    stem = re.sub(r"^0+(?=\d+$)", "", stem)
    return (*(folder for folder in folders if folder not in ("", ".")), stem) if path else ()
