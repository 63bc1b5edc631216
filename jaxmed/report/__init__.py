"""Tables and figures for people, from the numbers that they are handed."""

from jaxmed.report.cases import CASES_START, ExplainedCase, save_cases
from jaxmed.report.classes.sentences import POOLING, rule_sentence
from jaxmed.report.inspection import inspection_table
from jaxmed.report.methods import describe_sizes
from jaxmed.report.page import REPORT_START, save_report
from jaxmed.report.results import Results
from jaxmed.report.spreadsheet import as_cell, read_csv, save_csv, write_csv
from jaxmed.report.summary import summary

__all__ = [
    "CASES_START",
    "POOLING",
    "REPORT_START",
    "ExplainedCase",
    "Results",
    "as_cell",
    "describe_sizes",
    "inspection_table",
    "read_csv",
    "rule_sentence",
    "save_cases",
    "save_csv",
    "save_report",
    "summary",
    "write_csv",
]
