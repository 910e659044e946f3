"""The report: one HTML file that needs no network, whatever the number of rows or terms."""

from oddsmith.report.page import write_report
from oddsmith.report.subject import Subject

__all__ = ["Subject", "write_report"]
