"""Workbooks: read Excel and OpenDocument, and write .xlsx."""
