"""Tables for people, from the numbers that they are handed."""

from jaxmed.report.spreadsheet import write_csv
from jaxmed.report.summary import summary_table

__all__ = ["summary_table", "write_csv"]
