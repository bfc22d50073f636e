"""Figures and tables to publish: SVG for a slide, and Markdown and LaTeX for a README or paper."""
