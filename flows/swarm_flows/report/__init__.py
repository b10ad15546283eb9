"""A store's report: one self-contained HTML page, and its figures as PNG and PDF."""

from swarm_flows.report.folder import ensure_report, write_report

__all__ = ["ensure_report", "write_report"]
