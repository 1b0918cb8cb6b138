"""The installed locations of the icon, the stylesheets, the report template, the examples and the manual."""

from pathlib import Path

RESOURCE_DIRECTORY = Path(__file__).parent
REPORT_TEMPLATE_DIRECTORY = RESOURCE_DIRECTORY / "report"
MANUAL_DIRECTORY = RESOURCE_DIRECTORY.parent / "docs"
