"""What a user may say about how to read the data."""

from jaxmed.options import DataOptions

COLUMNS = ("path", "label", "group", "split", "fold")


class Options(DataOptions):
    """The keywords that ``fit``, ``inspect`` and ``read_dataset`` share. See docs/data.md.

    The fields are declared, with their meanings, in ``jaxmed.options.DataOptions``.
    """

    @property
    def strata(self) -> tuple[str, ...]:
        """The columns to give the results by."""
        return (self.by,) if isinstance(self.by, str) else tuple(self.by)

    @property
    def sets_groups(self) -> bool:
        """Whether the groups are settled without any column."""
        return self.split_by_image or bool(self.group_pattern)

    @property
    def columns(self) -> dict[str, str]:
        """The headings that were named, each under what its column holds."""
        return {name: text for name in COLUMNS if (text := getattr(self, f"{name}_column"))}
