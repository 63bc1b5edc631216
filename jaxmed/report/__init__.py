"""Tables and figures for people, from the numbers that they are handed."""

from jaxmed.report.cases import CASES_START, Case, save_cases
from jaxmed.report.figures import save_convergence, save_critical_difference
from jaxmed.report.inspection import inspection_table
from jaxmed.report.page import REPORT_START, save_report
from jaxmed.report.run import Run
from jaxmed.report.sentences import POOLING, describe_sizes, rule_sentence
from jaxmed.report.spreadsheet import as_cell, read_csv, save_csv, write_csv
from jaxmed.report.standings import (
    Standings,
    latex_table,
    standings_table,
    statistics,
    summary_rows,
)
from jaxmed.report.summary import summary

__all__ = [
    "CASES_START",
    "POOLING",
    "REPORT_START",
    "Case",
    "Run",
    "Standings",
    "as_cell",
    "describe_sizes",
    "inspection_table",
    "latex_table",
    "read_csv",
    "rule_sentence",
    "save_cases",
    "save_convergence",
    "save_critical_difference",
    "save_csv",
    "save_report",
    "standings_table",
    "statistics",
    "summary",
    "summary_rows",
    "write_csv",
]
