"""Plotly figures. Import these late: Plotly is slow to load."""
