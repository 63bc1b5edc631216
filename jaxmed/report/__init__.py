"""Tables and figures for people, from the numbers that they are handed."""

from jaxmed.report.figures import save_convergence, save_critical_difference
from jaxmed.report.inspection import inspection_table
from jaxmed.report.spreadsheet import save_csv, write_csv
from jaxmed.report.standings import (
    Standings,
    latex_table,
    standings_table,
    statistics,
    summary_rows,
)
from jaxmed.report.summary import summary_table

__all__ = [
    "Standings",
    "inspection_table",
    "latex_table",
    "save_convergence",
    "save_critical_difference",
    "save_csv",
    "standings_table",
    "statistics",
    "summary_rows",
    "summary_table",
    "write_csv",
]
