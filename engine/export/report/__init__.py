"""The two records of an analysis: the report, as HTML or PDF, and the .xlsx workbook.

builder, sections            the report's elements, in order
html_elements, table_layout  their HTML, from the template in resources/report
writer, workbook             writing the files
contents                     the summaries and tables that each record includes
metadata, methods, tables    content that only the records have
"""
