"""Export of results: figure files, equations as code, reports and spreadsheets."""
