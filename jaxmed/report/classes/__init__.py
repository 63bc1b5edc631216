"""The parts of a report that are particular to classification."""
